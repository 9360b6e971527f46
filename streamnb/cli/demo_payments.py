"""A synthetic stream of card payments. It is the same on every run, and describes nobody.

Each customer has a usual amount and a few usual terminals. Fraud comes in two ways: a stolen
card makes a burst of large payments, and a tampered terminal takes ordinary ones for some weeks.
"""

import math
from datetime import UTC, datetime
from random import Random
from typing import Any

from ..records.times import written

_START = datetime(2025, 3, 1, tzinfo=UTC).timestamp()
_DAY, _DAYS = 86400, 60
_CUSTOMERS, _TERMINALS = 400, 300
_STOLEN_CARDS, _TAMPERED_TERMINALS = 60, 9


def payments() -> list[dict[str, Any]]:
    """In the order of their times."""
    random = Random(1)
    tampered = {
        terminal: random.uniform(-5, _DAYS - 10)
        for terminal in random.sample(range(_TERMINALS), _TAMPERED_TERMINALS)
    }
    stolen = set(random.sample(range(_CUSTOMERS), _STOLEN_CARDS))
    made = []
    for customer in range(_CUSTOMERS):
        usual, rate = random.lognormvariate(math.log(35), 0.8), random.uniform(0.4, 2)
        haunts = random.sample(range(_TERMINALS), 6)
        for _ in range(round(rate * _DAYS)):
            day = random.randrange(_DAYS) + random.triangular(0, 1, 0.6)
            terminal = random.choice(haunts if random.random() < 0.9 else range(_TERMINALS))
            fraud = 0 <= day - tampered.get(terminal, math.inf) < 21 and random.random() < 0.9
            made.append((day, customer, terminal, usual * random.lognormvariate(0, 0.45), fraud))
        if customer in stolen:
            day = random.uniform(0, _DAYS - 1)
            for _ in range(random.randint(3, 7)):
                day += random.uniform(0.002, 0.1)
                amount = usual * random.uniform(2, 7)
                made.append((day, customer, random.randrange(_TERMINALS), amount, True))
    return [
        {
            "id": f"p{number}",
            "time": written(round(_START + day * _DAY)),
            "customer": f"c{customer}",
            "terminal": f"t{terminal}",
            "amount": round(amount, 2),
            "label": "fraud" if fraud else "honest",
            "label_time": written(round(_START + (day + random.uniform(2, 6)) * _DAY)),
        }
        for number, (day, customer, terminal, amount, fraud) in enumerate(sorted(made), 1)
    ]
