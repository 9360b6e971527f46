"""Simulated purchases on which `--model auto` soon settles, so that its work can fall behind."""

import random

START, STEP = 1_700_000_000, 60
JOB = {"id": "id", "time": "t", "entity": ["payer", "shop"], "positive": "bad", "model": "auto"}


def purchases(size, seed=0):
    """One a minute. Some lack a field, and a new category comes now and then."""
    chance, records = random.Random(seed), []
    for i in range(size):
        shop, amount = chance.randrange(40), round(chance.lognormvariate(3, 1), 2)
        is_bad = chance.random() < 0.02 + 0.3 * (shop % 7 == i // 2000 % 7) + 0.2 * (amount > 60)
        record = {
            "id": f"p{i}",
            "t": START + STEP * i,
            "payer": chance.choice([chance.randrange(300), f"guest-{i}"]),
            "shop": shop,
            "amount": amount,
            "channel": chance.choice(["web", "app", f"kiosk {i // 1500}"]),
            "is_gift": chance.random() < 0.1,
            "label": "bad" if is_bad else "good",
        }
        for field in ("payer", "amount", "channel"):
            if chance.random() < 0.03:
                del record[field]
        records.append(record)
    return records
