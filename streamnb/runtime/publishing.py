"""Opens the publisher that the settings ask for."""

from contextlib import ExitStack

from ..config.settings import Settings
from ..engine.leadership import Fencing
from ..engine.protocols import Opening, RowSnapshots
from ..engine.wall import Wall
from ..errors import SettingError
from . import adapters, registry
from .publisher import FencedPublisher, Publisher
from .role import own_name


def unfenced(settings: Settings) -> SettingError:
    flag = "--standby" if settings.standby else "--exactly-once"
    return SettingError(f"{flag} needs --publish to a topic, as in kafka://host:port/models")


def open_publisher(opening: Opening, wall: Wall, cleanup: ExitStack) -> Publisher | None:
    settings = opening.settings
    address, fenced = settings.publish, settings.standby or settings.exactly_once
    if not address:
        if fenced:
            raise unfenced(settings)
        return None
    opened = registry.open_snapshots(address, opening)
    cleanup.callback(opened.close)
    place = adapters.snapshots(opened, address)
    if fenced:
        if not isinstance(opened, Fencing):
            raise unfenced(settings)
        return FencedPublisher(place, address, wall, True, own_name(settings.listen))
    # A file is written anew each time, and is lost with its machine.
    whole = isinstance(opened, RowSnapshots) and registry.scheme(address) != "file"
    return Publisher(place, address, wall, whole)
