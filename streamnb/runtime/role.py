"""Which of several standby learners this one is, and which of them leads."""

import os
import socket
from dataclasses import dataclass
from typing import Any


@dataclass
class Role:
    name: str
    leads: bool = False
    leader: str | None = None  # the last that is known to have published
    has_followed: bool = False  # so it answers from the tables that it was given, while it reads on

    def report(self) -> dict[str, Any]:
        role = "leader" if self.leads else "follower"
        return {"role": role, "name": self.name, "leader": self.leader}


def own_name(listen: str | None) -> str:
    """The host, with the port that it serves on, or else with the process."""
    port = (listen or "").rpartition(":")[2].lstrip("0")
    return socket.gethostname() + (f":{port}" if port else f"/{os.getpid()}")
