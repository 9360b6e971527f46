from collections.abc import Iterable, Sequence

from ._block import Block
from ._events import Events

class JsonScanner:
    def __init__(
        self, suspect: Iterable[str] = (), stand_ins: Iterable[str] = (), whole: Iterable[str] = ()
    ) -> None: ...
    def lines(self, block: Block, first: int) -> tuple[Events, list[int]]: ...
    def values(self, values: Sequence[bytes | None]) -> tuple[Events, list[int]]: ...
