"""What --standby and --exactly-once ask of a place for snapshots, beside protocols.py.

Opened for publishing under either flag, such a place shuts out whoever published before, and makes
each snapshot visible whole or not at all, together with what the run's sinks have written to it.
"""

from typing import Protocol, runtime_checkable

from ..errors import RunError


class Outage(RunError):
    """The other side did not answer. Trying again may help."""


class Fenced(RunError):
    """This learner can commit nothing more, and must begin again from what was published."""


class Election(Protocol):
    """One learner's place among those that would publish to one address."""

    def is_won(self) -> bool:
        """Two may think so for a while. Only the last to open the place can publish."""

    def close(self) -> None:
        """Give way to another at once."""


@runtime_checkable
class Fencing(Protocol):
    def election(self) -> Election: ...
