"""The compose file: Compose reads it, and each service's command runs as a local process."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from broker import BrokerError, free_port, jars
from support.cluster import Cluster
from support.commands import COMMAND
from support.data import ROOT, full_only, unavailable
from support.deployment import BEARER, DEPLOY, TOKEN, documents, moved, output, tool, version

FILE = DEPLOY / "compose/compose.yaml"


@pytest.fixture(scope="module")
def compose():
    """The command that prints the file as Compose understands it."""
    docker = shutil.which("docker")
    asked = docker and subprocess.run([docker, "compose", "version"], capture_output=True)
    program = [docker, "compose"] if asked and not asked.returncode else [tool("docker-compose")]
    return [*program, "-f", FILE, "config", "--format", "json"]


@pytest.fixture(scope="module")
def services(compose):
    return json.loads(output(*compose, env=os.environ | {"STREAMNB_TOKEN": TOKEN}))["services"]


def test_it_needs_a_token(compose):
    result = subprocess.run(compose, capture_output=True, text=True)
    assert result.returncode
    assert "set it to a bearer token" in result.stderr


def test_its_files_exist_and_its_ports_are_on_loopback(services):
    for service in services.values():
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ()))
        binds = [volume for volume in service.get("volumes", ()) if volume["type"] == "bind"]
        assert all(os.path.isfile(volume["source"]) for volume in binds)
        if build := service.get("build"):
            assert os.path.samefile(build["context"], ROOT)
            assert (ROOT / build["dockerfile"]).is_file()


def test_the_learners_differ_only_in_their_volumes_and_ports(services):
    first, second = services["learner"], services["learner-2"]
    assert {name for name in first if first[name] != second[name]} == {"volumes", "ports"}
    assert "--standby" in first["command"]


def test_prometheus_scrapes_both_services_with_the_token(services):
    (config,) = documents("prometheus/prometheus.yml")
    learner, scorer = config["scrape_configs"]
    (found,) = scorer["dns_sd_configs"]
    targets = [*learner["static_configs"][0]["targets"], f"{found['names'][0]}:{found['port']}"]
    for name, port in (target.split(":") for target in targets):
        assert f"--listen=0.0.0.0:{port}" in services[name]["command"]
    (secret,) = services["prometheus"]["secrets"]
    for job in (learner, scorer):
        assert job["authorization"]["credentials_file"] == f"/run/secrets/{secret['source']}"


def start_broker(start, environment, places):
    """As the image does: KAFKA_A_B becomes the property a.b, and the log folder is formatted."""
    try:
        java = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        java += ["-cp", f"{jars()}/*"]
    except BrokerError as error:
        unavailable(f"no Kafka broker: {error}")
    with open("server.properties", "w") as file:
        for name, value in environment.items():
            key = name.removeprefix("KAFKA_").lower().replace("_", ".")
            print(f"{key}={moved(value, places)}", file=file)
    output(*java, "kafka.tools.StorageTool", "format", "-t", "A" * 21 + "Q", "-cserver.properties")
    return start("kafka.Kafka", "server.properties", command=java)


@full_only
def test_the_services_learn_and_score_together(services, start, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    places = {
        "broker:9092": address,
        "localhost:9093": f"127.0.0.1:{free_port()}",
        "/var/lib/kafka/data": tmp_path / "broker",
        "/demo/": f"{FILE.parent}/",
    }

    def up(name):
        service = services[name]
        (tmp_path / name).mkdir(exist_ok=True)
        places["/data/"] = f"{tmp_path / name}/"
        program, *words = [*(service.get("entrypoint") or ["streamnb"]), *service["command"]]
        return start(
            *(moved(word, places) for word in words),
            command={"python": [sys.executable], "streamnb": COMMAND}[program],
            env=os.environ | service.get("environment", {}),
        )

    start_broker(start, services["broker"]["environment"], places)
    assert up("topics").wait() == 0
    producer, learner = up("producer"), up("learner")
    learner.ready()
    second = up("learner-2")
    scorers = [up("scorer") for _ in range(services["scorer"]["deploy"]["replicas"])]
    for server, name in [
        (learner, "learner"),
        (second, "learner-2"),
        *((scorer, "scorer") for scorer in scorers),
    ]:
        server.until(lambda server=server: version(server) > 500)
        _, _, *check = services[name]["healthcheck"]["test"]
        output(sys.executable, *(moved(w, {"http://127.0.0.1:8000": server.url}) for w in check))
        assert server.http.get("/metrics").status_code == 401

    report = learner.http.get("/model", headers=BEARER).json()
    assert report["metrics"]["overall"]["accuracy"] > report["metrics"]["overall"]["baseline"]
    exposed = learner.http.get("/metrics", headers=BEARER).text
    rules = (DEPLOY / "prometheus/alerts.yml").read_text()
    assert set(re.findall(r"streamnb_\w+", rules)) <= set(re.findall(r"TYPE (\w+)", exposed))
    assert all(label in exposed for label in re.findall(r'(?:window|outcome)="\w+"', rules))

    producer.stop()
    cluster = Cluster(address)
    ids = {record["id"] for record in cluster.read("events")}
    scorers[0].until(lambda: {record["id"] for record in cluster.read("predictions")} == ids)
    learner.until(lambda: version(learner) == len(cluster.read("labels")))
    for scorer in (*scorers, second):
        scorer.until(lambda scorer=scorer: version(scorer) == version(learner))
    for server in (*scorers, second, learner):
        server.stop()
    assert cluster.read("rejected") == []
    assert len(list(tmp_path.glob("learner/state.db.20*"))) >= 1
