from typing import Any

class Schedule:
    holding: bool
    def __init__(self, stored: Any = None) -> None: ...
