"""The manifests: they fit the API's schemas, and each container runs as a local process."""

import os
import re
import time

import kubernetes_validate
import pytest
from broker import free_port
from support.certificates import make_certificates
from support.cluster import Cluster, local_broker
from support.commands import learned
from support.data import full_only
from support.deployment import BEARER, DEPLOY, TOKEN, documents, moved, version
from support.records import assert_holds, features, made_up

(KUSTOMIZATION,) = documents("kubernetes/kustomization.yaml")
FILES = [*KUSTOMIZATION["resources"], "secret.example.yaml"]
OBJECTS = {
    (item["kind"], item["metadata"]["name"]): item
    for name in FILES
    for item in documents(f"kubernetes/{name}")
}
LEARNER = OBJECTS["StatefulSet", "streamnb-learner"]["spec"]
SCORERS = OBJECTS["Deployment", "streamnb-scorer"]["spec"]
USER, PASSWORD = "streamnb", "secret-3b7e"
NOW_MS = int(1000 * time.time())  # of every record, so that no label is held for slower ones


@pytest.mark.parametrize("release", ["1.30", "1.37"])
def test_every_object_fits_its_schema(release):
    assert {*FILES, "kustomization.yaml"} == set(os.listdir(DEPLOY / "kubernetes"))
    for item in OBJECTS.values():
        kubernetes_validate.validate(item, release, strict=True)
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(item | {"misspelt": 1}, release, strict=True)


@pytest.mark.parametrize(("name", "workload"), [("learner", LEARNER), ("scorer", SCORERS)])
def test_selectors_ports_and_the_image_agree(name, workload):
    pod, service = workload["template"], OBJECTS["Service", f"streamnb-{name}"]["spec"]
    assert service["selector"] == workload["selector"]["matchLabels"] == pod["metadata"]["labels"]
    (container,) = pod["spec"]["containers"]
    (port,) = container["ports"]
    probes = [container[f"{kind}Probe"]["httpGet"] for kind in ("startup", "liveness", "readiness")]
    assert {service["ports"][0]["targetPort"], *(p["port"] for p in probes)} == {port["name"]}
    settings = OBJECTS["ConfigMap", "streamnb-settings"]["data"]["streamnb.toml"]
    assert f'listen = "0.0.0.0:{port["containerPort"]}"' in settings
    assert container["image"] == KUSTOMIZATION["images"][0]["name"]
    user = "USER {runAsUser}:{runAsGroup}\n".format(**pod["spec"]["securityContext"])
    assert user in (DEPLOY / "Dockerfile").read_text()


@pytest.fixture
def secured(tmp_path):
    """A cluster, the address of its listener for SCRAM over TLS, and the filled-in Secret."""
    make_certificates(tmp_path)
    store, port = tmp_path / "store.pem", free_port()
    store.write_text((tmp_path / "server.key").read_text() + (tmp_path / "server.pem").read_text())
    login = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
    properties = {
        "sasl.enabled.mechanisms": "SCRAM-SHA-512",
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,PODS:SASL_SSL",
        "listener.name.pods.scram-sha-512.sasl.jaas.config": login,
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": store,
    }
    user = f"--add-scram=SCRAM-SHA-512=[name={USER},password={PASSWORD}]"
    secret = {"STREAMNB_TOKEN": TOKEN, "KAFKA_USERNAME": USER, "KAFKA_PASSWORD": PASSWORD}
    secret["ca.pem"] = (tmp_path / "ca.pem").read_text()
    assert secret.keys() == OBJECTS["Secret", "streamnb"]["stringData"].keys()
    options = {"listeners": {"PODS": port}, "properties": properties, "format_arguments": [user]}
    with local_broker(**options) as broker:
        yield Cluster(broker.address), f"127.0.0.1:{port}", {"streamnb": secret}


def start_pod(start, workload, folder, servers, secrets):
    """Do the kubelet's part, with `folder` as the pod's root."""
    pod = workload["template"]["spec"]
    (container,) = pod["containers"]
    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    claims = [claim["metadata"]["name"] for claim in workload.get("volumeClaimTemplates", ())]
    assert mounts.keys() == {*volumes, *claims}
    places = {f"{path}/": f"{folder / name}/" for name, path in mounts.items() if name != "tmp"}
    places["kafka.example.com:9093"] = servers

    def data(name):
        return {k: moved(text, places) for k, text in OBJECTS["ConfigMap", name]["data"].items()}

    for name in mounts:
        (folder / name).mkdir(parents=True, exist_ok=True)
        volume = volumes.get(name, {})
        files = data(volume["configMap"]["name"]) if "configMap" in volume else {}
        for item in volume.get("secret", {}).get("items", ()):
            files[item["path"]] = secrets[volume["secret"]["secretName"]][item["key"]]
        for path, text in files.items():
            (folder / name / path).write_text(text)
    environment = {}
    for source in container["envFrom"]:
        environment |= data(source["configMapRef"]["name"])
    for variable in container["env"]:
        reference = variable["valueFrom"]["secretKeyRef"]
        environment[variable["name"]] = secrets[reference["name"]][reference["key"]]
    arguments = [
        re.sub(r"\$\((\w+)\)", lambda match: environment[match[1]], moved(word, places))
        for word in container["args"]
    ]
    return start(*arguments, env=os.environ | environment)


def probe(process, workload, kind):
    path = workload["template"]["spec"]["containers"][0][f"{kind}Probe"]["httpGet"]["path"]
    return process.http.get(path).status_code == 200


@full_only
def test_the_pods_learn_score_and_are_upgraded_one_at_a_time(secured, start, tmp_path):
    cluster, servers, secrets = secured
    records = [record | {"id": f"r{index}"} for index, record in enumerate(made_up(400))]
    labels = [{"id": record["id"], "label": record["label"]} for record in records]
    cluster.produce(
        cluster.topic(2, name="events"),
        [features(r) | {"id": r["id"]} for r in records],
        timestamp=NOW_MS,
    )
    cluster.produce(cluster.topic(2, name="labels"), labels[:200], timestamp=NOW_MS)

    def pod(workload, name):
        return start_pod(start, workload, tmp_path / name, servers, secrets)

    scorers = [pod(SCORERS, f"scorer-{n}") for n in range(SCORERS["replicas"])]
    for scorer in scorers:  # alive, but not ready before there is a model
        scorer.says("waiting for a model")
        assert probe(scorer, SCORERS, "startup")
        assert probe(scorer, SCORERS, "liveness")
        assert not probe(scorer, SCORERS, "readiness")

    def started(ordinal):
        learner = pod(LEARNER, f"learner-{ordinal}")
        learner.until(lambda: probe(learner, LEARNER, "readiness"))
        return learner

    learners = [started(ordinal) for ordinal in range(LEARNER["replicas"])]
    states = [tmp_path / f"learner-{n}/state/state.db" for n in range(len(learners))]
    learners[1].until(lambda: learned(states[1]) == 200)
    for ordinal, part in ((1, labels[200:300]), (0, labels[300:])):  # as a rolling update goes
        learners[ordinal].stop()
        cluster.produce("labels", part, timestamp=NOW_MS)
        learners[ordinal] = started(ordinal)
    assert probe(learners[0], LEARNER, "startup")
    assert probe(learners[0], LEARNER, "liveness")
    learners[0].until(lambda: learned(states[0]) == 400)
    assert [each.http.get("/readyz").json()["role"] for each in learners] == ["follower", "leader"]
    for scorer in scorers:
        scorer.until(lambda scorer=scorer: version(scorer) == 400)
        assert probe(scorer, SCORERS, "readiness")
        assert scorer.http.post("/predict", json={"x": 97}).status_code == 401
        assert scorer.http.post("/predict", json={"x": 97}, headers=BEARER).json()["prediction"]
    ids = {record["id"] for record in records}
    scorers[0].until(lambda: {record["id"] for record in cluster.read("predictions")} == ids)
    for process in (*scorers, *learners):
        process.stop()
        assert PASSWORD not in process.log
    for state in states:
        assert_holds(state, records)
