"""Takes a key or a value out of one slot's model and its keys."""

from functools import partial

from ...state.erasure import Erasure
from ...state.packing import pack, unpack
from .. import keyed
from ..handle import Handle
from ._keys import IsolatedKeys, Keys
from ._shrinkage import SharedKeys


def erase(model: Handle, keys: Keys | None, is_key: bool, erasure: Erasure) -> None:
    """The field may also have been declared a feature, and trees keep whole rows."""
    if keys and is_key:
        _drop_key(model, keys, erasure)
    row = _drop_value(model, erasure)
    if row is not None and isinstance(keys, SharedKeys):
        keys.rewrite(partial(keys.without_value, keyed.code(erasure.name), row))
    if keyed.keeps_rows(model) and not (is_key and isinstance(keys, IsolatedKeys)):
        erasure.remains.append("The trees keep their splits until they are next grown.")


def _drop_key(model: Handle, keys: Keys, erasure: Erasure) -> None:
    report = keys.report(erasure.value)
    if not report:
        return
    if isinstance(keys, IsolatedKeys):
        erasure.suspects |= keyed.vocabulary(keys.model_of(erasure.value).handle)
    if isinstance(keys, SharedKeys):
        erasure.remains += keyed.subtract(model, keys.part(erasure.value))
    keys.forget(erasure.value)
    erasure.removed["keys"], erasure.removed["events"] = 1, report["events_learned"]


def _drop_value(model: Handle, erasure: Erasure) -> int | None:
    model.forget_entity(erasure.name, erasure.value)
    if keyed.keeps_rows(model):
        model.forget_rows()
    return keyed.drop_value(model, erasure.name, erasure.value)


def rewrite_keys(model: Handle, keys: Keys, is_key: bool, erasure: Erasure) -> None:
    """Copy the keys to new pages. A text that an isolated key still holds is not gone."""
    left = {text.encode() for text in erasure.gone}
    has_weight = keyed.has_head(model)  # the field may be an entity
    revised = not is_key and (
        has_weight or erasure.name in model.kinds() or keyed.keeps_rows(model)
    )

    def change(packed: bytes) -> bytes:
        if revised:
            _drop_value(own := Handle.revive(unpack(packed)), erasure)
            packed = pack(own.export())
        left.difference_update([text for text in left if text in packed])
        return packed

    if isinstance(keys, IsolatedKeys):
        keys.rewrite(change)
    else:
        keys.store.rewrite(lambda _, time, value: (time, value))
    erasure.gone = {text.decode() for text in left}
