"""`python -m benchmarks [NAME...]` prints a table for each, and keeps its rows in build/bench."""

import importlib
import json
import os
import sys

NAMES = [
    "logs",
    "history",
    "batch",
    "calls",
    "state",
    "context",
    "files",
    "fastest",
    "events",
    "frames",
    "moa",
]
NAMES += ["topics", "history_topics", "standby", "spark", "serving", "memory", "growth"]
NAMES += ["parsers", "costs", "models", "alerts", "rivals", "entities", "keys"]

# Before NumPy loads: the libraries are held to one thread.
os.environ.update(OMP_NUM_THREADS="1", POLARS_MAX_THREADS="1", OPENBLAS_NUM_THREADS="1")


def main(names):
    from .timing import RESULTS, print_table

    if unknown := set(names) - {*NAMES, "charts"}:
        sys.exit(f"no benchmark is called {unknown.pop()}: choose from {', '.join(NAMES)}, charts")
    RESULTS.mkdir(parents=True, exist_ok=True)
    for name in names or NAMES:
        module = importlib.import_module(f"benchmarks.{name}")
        print(f"\n## {name}: {module.__doc__.splitlines()[0]}", flush=True)
        tables = []
        for rows in module.tables():
            print_table(rows)
            tables.append(rows)
        (RESULTS / f"{name}.json").write_text(json.dumps(tables))


main(sys.argv[1:])
