"""What a standby learner answers, by its role."""

import threading
from contextlib import contextmanager

import httpx
from support.commands import until

from streamnb.api import Engine, Hooks
from streamnb.runtime.role import Role


@contextmanager
def learner(caplog, role):
    def around(runner):
        runner.role = role
        return Hooks().around(runner)

    caplog.set_level("INFO", "streamnb")
    with Engine(id="id", listen="127.0.0.1:0", _hooks=Hooks(around=around)) as engine:
        url = next(m.split()[-1] for m in caplog.messages if m.startswith("listening"))
        thread = threading.Thread(target=engine.run)
        thread.start()
        try:
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as http:
                until(lambda: "role" in http.get("/readyz").json())
                yield http
        finally:
            engine.stop()
            thread.join()


def test_only_the_leader_writes_or_holds_an_id(caplog):
    role = Role("b", leads=False, leader="a")
    writes = [
        ("/learn", {"x": 1, "label": "y"}),
        ("/predict", [{"x": 1}, {"x": 1, "id": 7}]),
        ("/erase", {"field": "id", "value": 7}),
    ]
    with learner(caplog, role) as http:
        report = {"role": "follower", "name": "b", "leader": "a"}
        assert http.get("/readyz").json() == {"status": "ready"} | report
        for route, body in writes:
            response = http.post(route, json=body)
            assert (response.status_code, response.headers["connection"]) == (503, "close")
            assert "a leads" in response.json()["error"]
        assert http.post("/predict", json={"x": 1}).status_code == 200
        assert http.post("/explain?dry_run=true", json={"id": 7, "x": 1}).status_code == 200
        model = http.get("/model").json()
        assert (model["standby"], model["refused"]) == (report, 0)
        assert "streamnb_leader 0.0" in http.get("/metrics").text

        role.leads, role.leader = True, "b"
        assert [http.post(route, json=body).status_code for route, body in writes] == [200] * 3
        series = http.get("/metrics").text
        assert "streamnb_leader 1.0" in series
        assert 'streamnb_leader_info{leader="b"} 1.0' in series
