"""Tables, activity and distinct counts, worked out from their definitions."""

import math
from collections import defaultdict
from random import Random

START = 1_700_000_000
SPANS = {"1h": 3600, "1d": 86400, "7d": 7 * 86400, "30d": 30 * 86400, "365d": 365 * 86400}


def _grouped(rows, key):
    groups = defaultdict(list)
    for row in rows:
        groups[row.get(key)].append(row)
    return groups


def _faded(pairs, now, span):
    return sum(value * 0.5 ** ((now - time) / span) for time, value in pairs)


def table_features(records, rows, key):
    groups = _grouped(sorted(rows, key=lambda row: row.get("time", -math.inf)), key)
    for record in records:
        known = [r for r in groups[record[key]] if r.get("time", -math.inf) <= record["time"]]
        row = known[-1] if known and not known[-1].get("@deleted") else {}
        yield {f"{key}.{name}": value for name, value in row.items() if name not in (key, "time")}


def activity_features(records, events, entity, name, number):
    groups = _grouped(events, entity)
    for record in records:
        now = record["time"]
        earlier = [(e["time"], e[number]) for e in groups[record[entity]] if e["time"] < now]
        found = {"gap": now - max(earlier)[0]} if earlier else {}
        for word, span in SPANS.items():
            found[f"count_{word}"] = _faded([(time, 1) for time, _ in earlier], now, span)
            found[f"{number}_sum_{word}"] = _faded(earlier, now, span)
        yield {f"{entity}.{name}_{what}": value for what, value in found.items()}


def distinct_features(records, entity, field):
    sightings = defaultdict(dict)
    for record in records:
        seen = sightings[record[entity]]
        pairs = [(time, 1) for time in seen.values()]
        yield {
            f"{entity}.distinct_{field}_{word}": _faded(pairs, record["time"], span)
            for word, span in SPANS.items()
        }
        if record.get(field) is not None:
            seen[record[field]] = record["time"]


def made_up(seed, size=300, keys=6):
    """Records, a table and an activity, in time order and with many ties between them."""
    random = Random(seed)

    def rows(count, **makers):
        return [
            {"time": time, "customer": f"c{random.randrange(keys)}"}
            | {name: make() for name, make in makers.items()}
            for time in sorted(START + 1800 * random.randrange(size) for _ in range(count))
        ]

    records = rows(
        size,
        card=lambda: random.choice([None, *"uvwxyz"]),
        amount=lambda: random.randrange(1, 99),
        label=lambda: random.choice("ab"),
    )
    table = rows(size // 2, limit=lambda: random.randrange(50), tier=lambda: random.choice("gs"))
    for row in random.sample(table, size // 20):
        row["@deleted"] = True
    logins = rows(size, failed=lambda: random.randrange(-1, 3))
    return [{"id": i} | record for i, record in enumerate(records)], table, logins
