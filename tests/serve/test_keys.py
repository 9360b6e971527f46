"""Keys over HTTP, in `inspect`, and across kills."""

import json
import random
import sys
import time
from pathlib import Path

import pytest
from support import crashing
from support.commands import inspect, run, write_lines
from support.data import full_only, sized
from support.tenants import assert_keys_hold, mail

from streamnb.state.storage import read

FLAGS = ["--per", "tenant", "--id", "id", "--time", "t", "--feature", "text=multinomial"]


@pytest.mark.parametrize("more", [[], pytest.param(["--isolate"], marks=full_only)])
def test_a_live_learner_lists_describes_and_erases_keys(serve, more):
    records = mail(600)
    for record in records[::4]:
        record |= {"tenant": "noise & co", "label": ["ham", "spam"][record["id"] % 8 == 0]}
    records += [r | {"tenant": "big", "id": f"b{r['id']}"} for r in mail(200, tenants=1)]
    process = serve("run", *FLAGS, *more, "--state", "s.db")
    http = process.http
    assert http.post("/learn", json=records).json()["model_version"] == 800
    keys = http.get("/model").json()["keys"]
    assert (keys["count"], keys["largest"][0]["key"]) == (6, "big")
    assert keys["worst"][0]["key"] == "noise & co"
    assert inspect("s.db")["keys"] == keys
    one = http.get("/model", params={"key": "noise & co"}).json()
    assert one["classes"] == {"ham": 75, "spam": 75}
    assert json.loads(run("inspect", "s.db", "--key", "noise & co", "--json").stdout) == one
    assert "worst keys" in run("inspect", "s.db").stdout
    assert "spam" in run("inspect", "s.db", "--key", "big").stdout
    metrics = http.get("/metrics").text
    assert "streamnb_keys 6" in metrics
    assert "noise" not in metrics

    for body in ({"field": "size", "value": 1}, {"field": "tenant"}, [], {"field": [], "value": 1}):
        assert http.post("/erase", json=body).status_code == 422
    receipt = http.post("/erase", json={"field": "tenant", "value": "noise & co"}).json()
    assert receipt["removed"]["events"] == 150
    assert not any(b"noise" in path.read_bytes() for path in Path().glob("s.db*"))
    assert http.get("/model", params={"key": "noise & co"}).status_code == 404
    assert "noise" not in http.get("/model").text
    assert http.post("/learn", json=records[1] | {"id": "new"}).json()["model_version"] == 651
    process.kill()
    assert inspect("s.db")["keys"]["count"] == 5


@pytest.mark.parametrize("more", [[], pytest.param(["--isolate"], marks=full_only)])
def test_kills_at_random_leave_each_keys_counts_exact(start, more):
    kills, step, chance = sized(20), 20_000, random.Random(3)
    records = mail(step * (kills + 1), tenants=200)
    arguments = ["run", "in.jsonl", "--per", "tenant", "--select", "size", "--select", "colour"]
    arguments += ["--state", "s.db", *more]

    def committed():
        return Path("s.db").exists() and read("s.db").get("run", {}).get("counts", {}).get(
            "learned", 0
        )

    midway = 0
    for size in range(step, len(records), step):
        write_lines("in.jsonl", records[size - step : size], "a")
        before = committed()
        process = start(*arguments, command=[sys.executable, crashing.__file__, "-"])
        process.until(lambda: committed() > before)  # noqa: B023
        time.sleep(chance.uniform(0, 0.02))
        process.kill()
        midway += committed() < size
        assert_keys_hold("s.db", records[: committed()])
    assert midway
    write_lines("in.jsonl", records[-step:], "a")
    assert start(*arguments).wait() == 0
    assert_keys_hold("s.db", records)
