from collections.abc import Collection, Iterable, Sequence
from typing import Any, overload

from ._block import Block as Block
from ._csv_scanner import CsvScanner as CsvScanner
from .decoding import Record, Unreadable
from .times import Times

_Item = Record | Unreadable | None

class Events(Sequence[_Item]):
    kinds: dict[str, str]
    def __init__(self, records: Iterable[_Item] = ()) -> None: ...
    def __len__(self) -> int: ...
    @overload
    def __getitem__(self, row: int) -> _Item: ...
    @overload
    def __getitem__(self, row: slice) -> Any: ...
    @property
    def places(self) -> Sequence[int]: ...
    def append(self, record: _Item, place: int | None = None) -> None: ...
    def put(self, row: int, record: _Item) -> None: ...
    def add_field(self, name: str, values: list[Any]) -> list[int]: ...

class Grid:
    events: Events
    def __init__(self, names: list[str], rows: int) -> None: ...
    def put_numbers(self, column: int, doubles: bytes, kind: type) -> None: ...
    def put_values(self, column: int, values: list[Any]) -> None: ...

class Reading:
    named: list[str]
    blanks: dict[str, str]
    rows: int
    verbatim_keys: bool
    def __init__(
        self,
        settings: Any,
        times: Times,
        named: Iterable[str] = (),
        keys: Collection[str] = (),
        ignored: Iterable[str] = (),
        classes: Collection[str] = (),
        declared: Iterable[str] = (),
    ) -> None: ...
    def label(self, text: str) -> str: ...
    def has_met(self, name: str) -> bool: ...
