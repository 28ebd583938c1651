import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.server import Server

QUIET = "disable-background-networking disable-component-update disable-sync disable-quic"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """`fitscope serve` with its real workers, shared by the tests that leave it running."""
    with Server(tmp_path_factory.mktemp("served"), {"CUDA_VISIBLE_DEVICES": "-1"}) as running:
        running.online_devices()
        yield running
    assert "Traceback" not in running.log.read_text()


@pytest.fixture(scope="module")
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    with sync_playwright() as playwright:
        flags = [f"--{flag}" for flag in QUIET.split()]
        yield playwright.chromium.launch(executable_path=path, args=flags)


@pytest.fixture
def browse(chromium):
    """Opens a server's link. No page may raise an error, break the policy or ask another host."""
    faults, contexts = [], []

    def open_link(server, **options):
        context = chromium.new_context(base_url=server.url, **options)
        contexts.append(context)
        context.set_default_timeout(60_000)
        context.on("weberror", lambda error: faults.append(str(error.error)))
        context.on(
            "console", lambda line: "Security Policy" in line.text and faults.append(line.text)
        )
        own = (server.url, "data:", "blob:")
        context.on("request", lambda asked: asked.url.startswith(own) or faults.append(asked.url))
        page = context.new_page()
        page.goto(server.link)
        return page

    yield open_link
    for context in contexts:
        context.close()
    assert faults == []
