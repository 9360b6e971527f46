"""The stages, run side by side over the partitions of a table. backfill.py gives the order."""

from .backfill import Backfill, Input, Result
from .dataset import Chunk, Reading, Task

__all__ = ["Backfill", "Chunk", "Input", "Reading", "Result", "Task"]
