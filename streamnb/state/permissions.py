"""A file that is made from others is never more open than they are."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def create(path: Path, sources: Iterable[Path]) -> Path:
    """Make an empty file with the first source's owners, open only to those whom all let in.

    A source that is missing counts for nothing, and with none the umask decides.
    """
    found = [source.stat() for source in sources if source.exists()]
    path.touch(0o600 if found else 0o666, exist_ok=False)
    if not found or os.name != "posix":
        return path
    with suppress(OSError):  # only a member may give a file to a group, and only root to a user
        os.chown(path, -1, found[0].st_gid)
        os.chown(path, found[0].st_uid, -1)
    mode, group = 0o066, path.stat().st_gid
    for status in found:
        mode &= status.st_mode
        if status.st_gid != group:  # anybody may be in one of the two groups, or in neither
            mode &= (status.st_mode & status.st_mode >> 3 & 0o6) * 0o11
    with suppress(PermissionError):  # some mounts have one mode for all their files
        path.chmod(0o600 | mode)
    return path
