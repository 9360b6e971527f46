"""The wall clock. The engine reads no other, so a test can put its own in its place."""

import time


class Wall:
    def time(self) -> float:
        return time.time()

    def monotonic(self) -> float:
        return time.monotonic()


def give_way() -> None:
    """Python hands the GIL to a thread that waits only while it runs bytecode, such as this."""
