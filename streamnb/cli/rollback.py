"""`streamnb rollback`."""

import logging

from rich.console import Console

from ..config.parsing import moment
from ..errors import RunError, SettingError
from ..monitor.watch import stamp
from ..state.rollback import Copy, copies_of, roll_back
from .tables import table_of

logger = logging.getLogger("streamnb")


def _row(copy: Copy) -> tuple[str, str, str]:
    clock = "unreadable" if copy.fault else stamp(copy.clock) or "none"
    return copy.path.name, clock, f"{copy.learned:,}"


def _list(state: str) -> None:
    found = copies_of(state)
    if not found:
        raise RunError(f"{state} has no copies: a learner makes them if it is given --keep")
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(table_of(["copy", "its clock", "events learned"], map(_row, found), 2))


def roll(state: str, to: str | None) -> None:
    if to is None:
        return _list(state)
    try:
        time = moment(to)
    except ValueError as error:
        raise SettingError(f"--to: {error}") from None
    outcome = roll_back(state, time)
    if not outcome:
        _list(state)
        raise RunError(f"{state} has no copy whose clock is before {stamp(time)}: nothing changed")
    logger.info("put back %s, whose clock is %s, with %s events learned", *_row(outcome.restored))
    if outcome.aside:
        logger.info("the state that it replaces is now %s", outcome.aside)
    if outcome.undone:
        logger.info("the names of %d later copies now end in .undone", len(outcome.undone))
    logger.info("the next run reads on from there; what came by /learn since must be sent again")
    for path in outcome.outputs:
        logger.info("it also cuts %s back and writes it anew: copy it first to keep it", path)
    return None
