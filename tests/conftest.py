import os
import shutil
import warnings
from contextlib import ExitStack, suppress

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("support")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("STREAMNB_TEST_EXAMPLES", "120")),
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_sessionstart(session):
    """The workers of a whole run share one broker. If there is none, each test says why."""
    if session.config.getoption("dist") == "loadgroup":
        with warnings.catch_warnings(action="ignore"):  # kafka-python gives hundreds as it loads
            from support.cluster import any_broker

        cleanup = ExitStack()
        session.config.add_cleanup(cleanup.close)
        with suppress(pytest.skip.Exception, pytest.fail.Exception):
            os.environ["STREAMNB_TEST_KAFKA"] = cleanup.enter_context(any_broker())


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Start the longest test first, and keep a module with a cluster of its own on one worker."""
    items.sort(key=lambda item: item.path.name != "test_packaging.py")
    together = "test_spark test_security test_dashboard test_outages test_pages test_packaging"
    for item in items:
        if item.path.stem in together.split():
            item.add_marker(pytest.mark.xdist_group(item.path.stem))


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("STREAMNB_TOKEN", raising=False)


@pytest.fixture
def start():
    """Starts streamnb in the background."""
    from support.commands import Process

    processes = []

    def started(*arguments, **options):
        processes.append(Process(*arguments, **options))
        return processes[-1]

    yield started
    for process in processes:
        process.kill()


@pytest.fixture(scope="session")
def kafka():
    from support.cluster import Cluster, any_broker

    with any_broker() as address:
        yield Cluster(address)


@pytest.fixture(params=["kafka-python", "confluent"])
def client(request):
    """The flags that choose each Kafka client in turn."""
    return ["--kafka-client", request.param]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright
    from support.data import unavailable

    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        unavailable("chromium is not installed: run `make tools`")
    expect.set_options(timeout=60_000)  # only keeps a broken test from hanging
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)
