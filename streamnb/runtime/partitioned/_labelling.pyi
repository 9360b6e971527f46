from ...records._events import Events
from ..pipeline import Pipeline
from ._parcels import Pass
from .plan import Plan

class ReadingPass(Pass):
    def __init__(self, plan: Plan, pipeline: Pipeline, lane: int) -> None: ...
    def split(self, events: Events, place: int) -> None: ...

class PrimingPass(Pass):
    teaching: bool

class TablePass(Pass):
    def __init__(self, plan: Plan, pipeline: Pipeline, table: int) -> None: ...

class JoiningPass(Pass): ...
