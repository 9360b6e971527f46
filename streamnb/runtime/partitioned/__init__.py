"""The stages, run side by side over partitions. backfill.py gives the order, for a table."""

from .backfill import Backfill
from .dataset import Chunk, Reading, Step, Task
from .job import Input, Result
from .streaming import Streaming

__all__ = ["Backfill", "Chunk", "Input", "Reading", "Result", "Step", "Streaming", "Task"]
