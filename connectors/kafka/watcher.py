"""Asks the cluster about a topic once a second, off the learner's thread."""

import logging
import threading
import time
from collections.abc import Mapping

from .address import Address
from .client import REQUEST_SECONDS, Client, KafkaFault, Topic, Unreachable

logger = logging.getLogger("streamnb")

_LOOK_SECONDS = 1.0
_HURRIED_SECONDS = 0.05  # between two looks, at least


class Watcher:
    """`member` says that `group` is one that this process reads in, and not one to report to."""

    def __init__(
        self,
        client: Client,
        address: Address,
        topic: Topic,
        group: str,
        member: bool,
        outages: set[str],
    ) -> None:
        self._client, self._address, self._group, self._member = client, address, group, member
        self.topic: Topic | None = topic  # None once it has been deleted
        self.ends: dict[int, int] = {}
        self.group_offsets: dict[int, int] | None = None  # until it has looked
        self._outages = outages
        self.fault: KafkaFault | None = None
        self._unreported: Mapping[int, int] | None = None
        self._reported: Mapping[int, int] | None = None
        self._complained = False
        self._done, self._hurried = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._watch, name="kafka-watcher", daemon=True)
        self._thread.start()

    @property
    def down(self) -> bool:
        return self._address.text in self._outages

    def report(self, offsets: Mapping[int, int]) -> None:
        self._unreported = dict(offsets)

    def hurry(self) -> None:
        """Look now, as `ends` is out of date."""
        self._hurried.set()

    def _rest(self, seconds: float) -> bool:
        """False once it is closed."""
        self._done.wait(_HURRIED_SECONDS)
        self._hurried.wait(seconds - _HURRIED_SECONDS)
        self._hurried.clear()
        return not self._done.is_set()

    def _watch(self) -> None:
        failures = 0
        while self._rest(0.2 if failures else _LOOK_SECONDS):
            try:
                self._look()
            except Unreachable as error:
                failures += 1
                if failures == 2 and not self._done.is_set():  # one may be a change of leader
                    self._outages.add(self._address.text)
                    logger.warning(
                        "%s is unreachable (%s): waiting for it", self._address.text, error
                    )
            except KafkaFault as fault:
                self.fault = fault
            except RuntimeError:  # the client was closed in mid-request
                return
            else:
                if self.down:
                    logger.info("%s is reachable again", self._address.text)
                failures = 0
                self._outages.discard(self._address.text)
                self._look_at_group()
        if not self.down and not self._member:
            self._report_last()

    def _look(self) -> None:
        name = self._address.topic
        topic = self._client.describe(name)
        if topic is None:  # a broker that has just started may not know it yet
            self._done.wait(2 * _LOOK_SECONDS)
            topic = self._client.describe(name)
        if topic:
            self.ends = self._client.offsets(name, topic.partitions, end=True)
        self.topic = topic

    def _look_at_group(self) -> None:
        """Only lag tools read what is reported, so failing to report stops nothing."""
        name, offsets = self._address.topic, self._unreported
        try:
            if self._member:
                self.group_offsets = self._client.group_offsets(self._group, name, list(self.ends))
            elif offsets and offsets != self._reported:
                self._client.report(self._group, name, offsets)
                self._reported = offsets
        except (Unreachable, RuntimeError):
            pass
        except KafkaFault as fault:
            if not self._complained:
                self._complained = True
                logger.warning("lag tools will not see the group %r: %s", self._group, fault)

    def _report_last(self) -> None:
        for _ in range(10):  # a new cluster takes a moment to choose the group's coordinator
            self._look_at_group()
            if self._reported == self._unreported or self._complained:
                break
            time.sleep(0.2)

    def close(self) -> None:
        self._done.set()
        self._hurried.set()
        self._thread.join(0 if self.down else REQUEST_SECONDS)
