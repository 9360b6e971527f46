"""From kafka://host:port/topic to a connected client."""

import importlib.util
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TypeVar

from streamnb.engine.errors import RunError
from streamnb.engine.protocols import Opening, Outage

from .claims import claimed
from .client import REQUEST_SECONDS, Client, KafkaFault, Topic, Unreachable
from .properties import checked

_SERVER = r"(?:[\w.-]+|\[[0-9A-Fa-f:]+\])(?::[0-9]{1,5})?"
_ADDRESS = re.compile(rf"(?i:kafka)://({_SERVER}(?:,{_SERVER})*)/([A-Za-z0-9._-]{{1,249}})/?")
_LEARNER_GROUP = "streamnb-learner"
_Result = TypeVar("_Result")


def _servers(text: str) -> list[str]:
    listed = [server.strip().lower() for server in text.split(",")]
    return [server if re.search(r":\d+$", server) else f"{server}:9092" for server in listed]


class Address:
    def __init__(self, text: str, opening: Opening) -> None:
        if "@" in text or "?" in text:
            raise RunError("a kafka:// address takes no credentials or options: set them with -X")
        match = _ADDRESS.fullmatch(text)
        if not match or any(int(port) > 65535 for port in re.findall(r":(\d+)[,/]", text)):
            raise RunError(f"{text} is not an address: expected kafka://host:port/topic")
        self.text, self.topic, self._settings = text, match[2], opening.settings
        self._servers, self._opening = _servers(match[1]), opening
        self.group = opening.settings.group or _LEARNER_GROUP
        self.writers = f"streamnb-writers-{self.topic}"  # their group, and their transactional id

    def properties(self) -> dict[str, Any]:
        """Those for every cluster, then those of a table that names one of these servers."""
        tables = self._settings.kafka
        given = dict(tables.get("", {}))
        own = [name for name in tables if name and set(_servers(name)) & set(self._servers)]
        if not own and tables.keys() - {""}:
            raise RunError(
                f"{self.text}: the settings have tables for other clusters but none for this one: "
                f'add [kafka."{self._servers[0]}"], even if it is empty'
            )
        for name in own:
            given |= tables[name]
        return given

    def connect(self) -> Client:
        properties = checked(self.properties())
        installed = importlib.util.find_spec("confluent_kafka") is not None
        name = self._settings.kafka_client or ("confluent" if installed else "kafka-python")
        with self.explained():
            if name == "kafka-python":
                from .python_client import PythonClient

                return PythonClient(self._servers, properties)
            if not installed:
                raise RunError("--kafka-client confluent needs streamnb's `fast` extra")
            from .confluent_client import ConfluentClient

            return ConfluentClient(self._servers, properties)

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Put the address before whatever the client reports."""
        try:
            yield
        except Unreachable as error:
            raise Outage(
                f"{self.text}: cannot reach the broker ({error}): check the address, that the "
                "broker is up, and the security properties"
            ) from None
        except KafkaFault as error:
            raise RunError(f"{self.text}: {error}") from None

    def claim(self, client: Client, use: str) -> AbstractContextManager[None]:
        """Refuses a topic that the run has opened as something else."""
        return claimed(self._opening, patiently(client.cluster_id), self.topic, use)

    def ensure(self, client: Client, partitions: int, config: Mapping[str, str]) -> Topic:
        """Describe the topic, creating it first if need be."""
        if topic := patiently(lambda: client.describe(self.topic)):
            return topic
        patiently(lambda: client.create(self.topic, partitions, config))

        def described() -> Topic:
            if topic := client.describe(self.topic):
                client.offsets(self.topic, topic.partitions, end=True)  # once it has leaders
                return topic
            raise Unreachable("the new topic has not appeared")

        return patiently(described)


def patiently(request: Callable[[], _Result]) -> _Result:
    """Repeat a request for a few seconds, as while leaders are chosen or one broker is dead."""
    deadline = time.monotonic() + REQUEST_SECONDS
    while True:
        try:
            return request()
        except Unreachable:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.1)
