import sys
from pathlib import Path

import pytest
from support.commands import Process
from support.records import made_up

LISTEN = ["--listen", "127.0.0.1:0"]


@pytest.fixture
def serve(start):
    """Starts a command on a free port, and waits until it is ready."""
    return lambda *arguments, **options: start(*arguments, *LISTEN, **options).ready()


@pytest.fixture
def rigged(start):
    """Starts a learner with the faults in rigged.py."""
    command = [sys.executable, str(Path(__file__).with_name("rigged.py"))]
    return lambda *arguments: start("run", *arguments, *LISTEN, command=command)


@pytest.fixture(scope="module")
def server():
    """One learner for a module's tests, which has learned made_up(100) and joins by "id"."""
    process = Process("run", "--id", "id", *LISTEN)
    try:
        process.ready().http.post("/learn", json=made_up(100)).raise_for_status()
        yield process
        process.stop()
    finally:
        process.kill()


@pytest.fixture
def visit(browser):
    """Opens a page. Afterwards: no script failed, and nothing came from elsewhere."""
    faults, pages = [], []

    def opened(process, route="", **options):
        url, page = process.url, browser.new_page(**options)
        pages.append(page)
        page.on("pageerror", lambda error: faults.append(error.stack))
        # Chromium reports here each breach of the content policy, and each NaN in a chart.
        page.on("console", lambda m: "Failed to load resource" in m.text or faults.append(m.text))
        page.on("request", lambda r: r.url.startswith(url) or faults.append(r.url))
        page.goto(url + route)
        return page

    yield opened
    for page in pages:
        page.close()
    assert faults == []
