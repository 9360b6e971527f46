"""CARDS: prints the µs of CPU for each call, once labels have begun to come due."""

import json
import sys
import time

import pyarrow.parquet as pq

import streamnb

WARM, TIMED = 200_000, 60_000

table = pq.read_table(sys.argv[1])
pq.write_table(table[:WARM], "warm.parquet")
records = [row | {"time": row["time"].timestamp()} for row in table[WARM:][:TIMED].to_pylist()]
settings = {"id": "id", "time": "time", "label_delay": "7d", "positive": "1", "model": "auto"}
settings |= {"entity": ["customer", "terminal"], "state": "s.db", "output": "out.jsonl"}
found = {}
with streamnb.Engine(**settings) as engine:
    engine.run("warm.parquet")
    for call in (engine.predict, engine.process):
        began = time.process_time()
        for record in records:
            call(record)
        found[call.__name__] = (time.process_time() - began) * 1e6 / TIMED
print(json.dumps(found))
