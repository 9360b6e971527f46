from typing import Any

from ..model.slots._slots import Models
from ._stages import Stages

class DeferredStages(Stages): ...

def can_defer(settings: Any, models: Models) -> bool: ...
