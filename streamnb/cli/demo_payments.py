"""Synthetic card payments, customers and logins. They never vary, and describe nobody.

Each customer has a usual amount and a few usual terminals. Fraud comes in four ways. A stolen card
makes a burst of large payments. A tampered terminal takes ordinary ones for some weeks. An account
without a second factor is taken over after failed logins. Stolen cards are tested at one terminal.
"""

import math
from datetime import UTC, datetime
from random import Random
from typing import Any, NamedTuple

from ..records.times import written

_START = datetime(2025, 3, 1, tzinfo=UTC).timestamp()
_DAY, _DAYS = 86400, 60
_MINUTE = 1 / 1440  # in days
_CUSTOMERS, _TERMINALS = 400, 300
_STOLEN_CARDS, _TAMPERED_TERMINALS, _TAKEOVERS, _CARD_TESTS = 60, 9, 60, 14

Records = list[dict[str, Any]]


class Payment(NamedTuple):
    day: float
    customer: int
    terminal: int
    amount: float
    fraud: str | None = None  # its kind


class Town:
    def __init__(self) -> None:
        self._random = random = Random(1)
        self._usual = [random.lognormvariate(math.log(35), 0.8) for _ in range(_CUSTOMERS)]
        self._haunts = [random.sample(range(_TERMINALS), 6) for _ in range(_CUSTOMERS)]
        # The day on which each turns on a second factor.
        self._secured = [random.uniform(-2 * _DAYS, 2 * _DAYS) for _ in range(_CUSTOMERS)]
        self._logins: list[tuple[float, int, bool]] = []
        self.made: list[Payment] = []
        self._shop()
        self._steal_cards()
        self._take_over_accounts()
        self._test_cards()
        self.made.sort(key=lambda payment: payment.day)

    def _moment(self) -> float:
        return self._random.randrange(_DAYS) + self._random.triangular(0, 1, 0.6)

    def _pay(self, day: float, customer: int, terminal: int, fraud: str | None = None) -> None:
        amount = self._usual[customer] * self._random.lognormvariate(0, 0.45)
        self.made.append(Payment(day, customer, terminal, amount, fraud))

    def _shop(self) -> None:
        random = self._random
        tampered = {
            terminal: random.uniform(-5, _DAYS - 10)
            for terminal in random.sample(range(_TERMINALS), _TAMPERED_TERMINALS)
        }
        for customer, haunts in enumerate(self._haunts):
            for _ in range(round(random.uniform(0.4, 1.8) * _DAYS)):
                day = self._moment()
                terminal = random.choice(haunts if random.random() < 0.9 else range(_TERMINALS))
                fraud = 0 <= day - tampered.get(terminal, math.inf) < 21 and random.random() < 0.9
                if random.random() < 0.2:  # honest people mistype their passwords too
                    failures = random.choices([0, 1, 2], [85, 12, 3])[0]
                    self._log_in(day, customer, failures)
                for _ in range(random.randint(3, 8) if random.random() < 0.015 else 1):  # a round
                    self._pay(day, customer, terminal, "tampered terminal" if fraud else None)
                    day += random.uniform(1, 6) * _MINUTE

    def _log_in(self, before: float, customer: int, failures: int) -> None:
        for attempt in range(failures + 1):
            before -= self._random.uniform(0.5, 3) * _MINUTE
            self._logins.append((before, customer, attempt > 0))

    def _steal_cards(self) -> None:
        random = self._random
        for customer in random.sample(range(_CUSTOMERS), _STOLEN_CARDS):
            day = random.uniform(0, _DAYS - 1)
            for _ in range(random.randint(3, 7)):
                day += random.uniform(0.002, 0.1)
                amount, terminal = self._usual[customer] * random.uniform(2, 7), self._anywhere()
                self.made.append(Payment(day, customer, terminal, amount, "stolen card"))

    def _anywhere(self) -> int:
        return self._random.randrange(_TERMINALS)

    def _take_over_accounts(self) -> None:
        random = self._random
        for _ in range(_TAKEOVERS):
            day = self._moment()
            customer = random.choice([c for c in range(_CUSTOMERS) if self._secured[c] > day])
            self._log_in(day, customer, random.randint(2, 7))
            for _ in range(random.randint(1, 3)):
                self._pay(day, customer, self._anywhere(), "account takeover")
                day += random.uniform(2, 20) * _MINUTE

    def _test_cards(self) -> None:
        random = self._random
        for _ in range(_CARD_TESTS):
            day, terminal = self._moment(), self._anywhere()
            for customer in random.sample(range(_CUSTOMERS), random.randint(6, 12)):
                self._pay(day, customer, terminal, "card testing")
                day += random.uniform(1, 6) * _MINUTE

    def payments(self) -> Records:
        """In the order of their times, as `made` is."""
        random = Random(2)
        return [
            {
                "id": f"p{number}",
                "time": _written(payment.day),
                "customer": f"c{payment.customer}",
                "terminal": f"t{payment.terminal}",
                "amount": round(payment.amount, 2),
                "label": "fraud" if payment.fraud else "honest",
                "label_time": _written(payment.day + random.uniform(2, 6)),
            }
            for number, payment in enumerate(self.made, 1)
        ]

    def customers(self) -> Records:
        """A row for each at the start, and another if it turns on a second factor."""
        rows = [(0.0, customer, day <= 0) for customer, day in enumerate(self._secured)]
        rows += sorted((day, c, True) for c, day in enumerate(self._secured) if 0 < day < _DAYS)
        return [
            {"time": _written(day), "customer": f"c{c}", "second_factor": "on" if on else "off"}
            for day, c, on in rows
        ]

    def logins(self) -> Records:
        return [
            {"time": _written(day), "customer": f"c{customer}", "failed": int(failed)}
            for day, customer, failed in sorted(self._logins)
        ]


def _written(day: float) -> str:
    return written(round(_START + day * _DAY))
