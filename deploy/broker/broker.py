"""One real Kafka broker on loopback, from Kafka's own jars. It needs Java 17 and Maven.

`make kafka` runs this file, and the tests import it.
"""

import base64
import hashlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path

POM = Path(__file__).with_name("pom.xml")
START_SECONDS = 120


class BrokerError(Exception):
    pass


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def jars() -> Path:
    """The folder of jars, which is filled from Maven Central the first time."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "streamnb"
    folder = cache / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    for tool in ["java"] if folder.is_dir() else ["java", "mvn"]:
        if not shutil.which(tool):
            raise BrokerError(f"{tool} is not installed: the broker needs Java 17 and Maven")
    if not folder.is_dir():
        cache.mkdir(parents=True, exist_ok=True)
        draft = tempfile.mkdtemp(dir=cache)
        print("fetching Kafka's jars", file=sys.stderr)
        goal = ["dependency:copy-dependencies", "-DincludeScope=runtime"]
        _run(["mvn", "-q", "-B", "-f", str(POM), *goal, f"-DoutputDirectory={draft}"])
        try:
            os.rename(draft, folder)
        except OSError:  # another process got there first
            shutil.rmtree(draft)
    return folder


def _run(command: Sequence[str]) -> None:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise BrokerError(f"{command[0]} failed:\n{(result.stdout + result.stderr)[-3000:]}")


class Broker:
    """`listeners` adds {name: port} beside the plaintext one. Data lasts until `close`.

    It is node 1 of a new cluster, or node 2 in that of the broker which it `joins`.
    """

    def __init__(
        self,
        port: int | None = None,
        listeners: Mapping[str, int] | None = None,
        properties: Mapping[str, str] | None = None,
        format_arguments: Sequence[str] = (),
        joins: "Broker | None" = None,
    ) -> None:
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        self._java = [
            *("java", "-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"),
            *("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", f"{jars()}/*"),
        ]
        self._folder = Path(tempfile.mkdtemp(prefix="streamnb-kafka-"))
        self._process: subprocess.Popen[bytes] | None = None
        self._controller: str = joins._controller if joins else f"127.0.0.1:{free_port()}"
        # An id that starts with a dash would be taken for an option.
        new_id = "A" + base64.urlsafe_b64encode(uuid.uuid4().bytes).decode()[1:22]
        self._cluster: str = joins._cluster if joins else new_id
        ports = {"PLAINTEXT": self.port, **(listeners or {})}
        public = ",".join(f"{name}://127.0.0.1:{port}" for name, port in ports.items())
        every = public if joins else f"{public},CONTROLLER://{self._controller}"
        settings = {
            "node.id": "2" if joins else "1",
            "process.roles": "broker" if joins else "broker,controller",
            "listeners": every,
            "advertised.listeners": every,
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.bootstrap.servers": self._controller,
            "log.dirs": str(self._folder / "data"),
            "group.initial.rebalance.delay.ms": "0",
            "offsets.topic.num.partitions": "1",
            "offsets.topic.replication.factor": "1",
            "transaction.state.log.num.partitions": "1",
            "transaction.state.log.replication.factor": "1",
            "transaction.state.log.min.isr": "1",
            "share.coordinator.state.topic.replication.factor": "1",
            "share.coordinator.state.topic.min.isr": "1",
            **(properties or {}),
        }
        self._settings = self._folder / "server.properties"
        self._settings.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        formatting = ["kafka.tools.StorageTool", "format", "-t", self._cluster]
        formatting += [] if joins else ["--standalone"]
        _run([*self._java, *formatting, "-c", str(self._settings), *format_arguments])

    def listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def start(self) -> None:
        if self.listening():
            raise BrokerError(f"{self.address} is in use: set KAFKA_PORT to a free port")
        log = self._folder / "broker.log"
        with log.open("ab") as output:
            command = [*self._java, "kafka.Kafka", str(self._settings)]
            self._process = subprocess.Popen(command, stdout=output, stderr=output)
        deadline = time.monotonic() + START_SECONDS
        while not self.listening():
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise BrokerError(f"the broker did not start:\n{log.read_text()[-3000:]}")
            time.sleep(0.1)

    def wait(self) -> int:
        assert self._process
        return self._process.wait()

    def freeze(self) -> None:
        """Leave its connections open and answer nothing, until it is killed."""
        assert self._process
        self._process.send_signal(signal.SIGSTOP)

    def stop(self, number: int = signal.SIGTERM) -> None:
        if self._process:
            self._process.send_signal(number)
            self._process.wait()

    def close(self) -> None:
        self.stop(signal.SIGKILL)
        shutil.rmtree(self._folder)


def main() -> int:
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    try:
        broker = Broker(int(os.environ.get("KAFKA_PORT") or 9092))
        try:
            broker.start()
            print(f"Kafka is ready on {broker.address}. Ctrl-C stops it.", flush=True)
            return broker.wait()
        finally:
            broker.close()
    except KeyboardInterrupt:
        return 0
    except BrokerError as error:
        print(error, file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
