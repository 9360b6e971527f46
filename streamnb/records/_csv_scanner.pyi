from collections.abc import Collection, Iterable

from ._block import Block
from ._events import Events

class CsvScanner:
    def __init__(
        self, names: list[str], separator: str, spelled: Collection[str], doubtful: Iterable[str]
    ) -> None: ...
    def expect(
        self, numeric: Collection[str], mark: str | None, unsure: Collection[str]
    ) -> None: ...
    def scan(self, block: Block, line: int, first: int, events: Events) -> int: ...
