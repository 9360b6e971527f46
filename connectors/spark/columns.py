"""A DataFrame's columns, under the names that the engine gives to a record's fields."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from pyspark.sql import Column, DataFrame, functions, types

from streamnb.errors import shown
from streamnb.model.handle import TEXT_KINDS

_SCALARS = (
    types.NumericType,
    types.StringType,
    types.CharType,
    types.VarcharType,
    types.BooleanType,
    types.DateType,
    types.TimestampType,
    types.TimestampNTZType,
    types.NullType,
)
_READ_AS = (
    (types.IntegralType, int),
    (types.NumericType, float),
    (types.BooleanType, bool),
    (_SCALARS, str),
)


class Leaf(NamedTuple):
    column: Column
    type: types.DataType

    @property
    def python_type(self) -> Any:
        """Of its values as the engine reads them, where a time is text."""
        return next((read for kind, read in _READ_AS if isinstance(self.type, kind)), object)


def _walk(struct: types.StructType, path: tuple[str, ...]) -> Iterator[tuple[str, Leaf]]:
    for field in struct.fields:
        steps = (*path, field.name)
        if isinstance(field.dataType, types.StructType):
            yield from _walk(field.dataType, steps)
        else:
            quoted = ".".join(f"`{step.replace('`', '``')}`" for step in steps)
            yield ".".join(steps), Leaf(functions.col(quoted), field.dataType)


def leaves(dataframe: DataFrame) -> dict[str, Leaf]:
    """Structs flatten to dotted names, so that a model learned here can score JSON records."""
    found: dict[str, Leaf] = {}
    for name, leaf in _walk(dataframe.schema, ()):
        if name in found:
            raise ValueError(f"two columns flatten to the name {shown(name)}: rename one")
        found[name] = leaf
    return found


def numbered(chosen: Mapping[str, Leaf], declared: Mapping[Any, Any]) -> list[Column]:
    """Check the types, and name the columns by position, which no Spark setting can misread."""
    for name, leaf in chosen.items():
        words = isinstance(leaf.type, types.ArrayType) and declared.get(name) in TEXT_KINDS
        if not (words or isinstance(leaf.type, _SCALARS)):
            raise ValueError(
                f"column {shown(name)} is {leaf.type.simpleString()}: expected numbers, strings, "
                "booleans or times, or an array of words for a text feature. Convert it or drop it"
            )
    return [leaf.column.alias(f"_{index}") for index, leaf in enumerate(chosen.values())]
