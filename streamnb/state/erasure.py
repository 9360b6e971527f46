"""One request to erase, as it passes from stage to stage."""

from collections import Counter
from dataclasses import dataclass, field

REMOVED = ("keys", "events", "entities", "waiting", "ids")


@dataclass
class Erasure:
    """Each stage first drops what belongs to the value, in `erase`. Then, in `forget`, it drops the
    texts that are `gone` with it, such as a class that only one key had."""

    name: str  # of the field
    value: str
    removed: Counter[str] = field(default_factory=lambda: Counter(dict.fromkeys(REMOVED, 0)))
    remains: list[str] = field(default_factory=list)  # a sentence for all that may still hold it
    suspects: set[str] = field(default_factory=set)  # texts that may have come with it alone
    held: set[str] = field(default_factory=set)  # texts that the shared model or a setting has
    gone: set[str] = field(default_factory=set)  # the suspects that no model has any more
