from collections.abc import Mapping
from typing import Any

from ..config.settings import Settings
from ..records._events import Reading
from ..state.erasure import Erasure
from ..state.stores import Stores
from ._schedule import Schedule

class LabelListener: ...

class LabelJoin:
    def __init__(
        self,
        settings: Settings,
        stores: Stores,
        reading: Reading,
        schedule: Schedule,
        listener: LabelListener,
        stored: Any,
        counts: Mapping[str, int],
    ) -> None: ...
    def export(self) -> dict[str, Any]: ...
    def stages(self) -> dict[str, int]: ...
    def totals(self) -> dict[str, int]: ...
    def erase(self, erasure: Erasure, unlearning: bool) -> None: ...
    def texts(self) -> set[str]: ...
    def forget(self, erasure: Erasure) -> None: ...
