"""Who leads: the member of a consumer group that is given the model topic's only partition."""

import threading

from .address import Address
from .client import REQUEST_SECONDS, Client, KafkaFault

_POLL_SECONDS = 0.1


class GroupElection:
    """The assignment is sticky, so a learner that joins takes nothing from one that leads."""

    def __init__(self, client: Client, address: Address) -> None:
        self._address = address
        self._member = client.member(address.topic, address.writers)
        self._won = False
        self._fault: Exception | None = None
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._stand, name="kafka-election", daemon=True)
        self._thread.start()

    def _stand(self) -> None:
        try:
            while not self._done.is_set():
                self._won = self._member.holds(_POLL_SECONDS)
        except Exception as fault:
            self._fault = fault
        finally:
            self._member.close()

    def is_won(self) -> bool:
        if self._fault:
            with self._address.explained():
                raise KafkaFault(f"the group {self._address.writers!r} failed ({self._fault})")
        return self._won

    def close(self) -> None:
        self._done.set()
        self._thread.join(2 * REQUEST_SECONDS)
