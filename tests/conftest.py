import os
import shutil
import signal

import pytest

from tests import wires
from tests.server import Server
from tests.support import require

# A shell starts background jobs with Ctrl-C ignored, and our own children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
# The model servers download their weights, with a client that a mirror's long timeout overflows.
os.environ["HF_HUB_ETAG_TIMEOUT"] = "600"


@pytest.fixture(autouse=True)
def no_accounts(monkeypatch):
    """No test may reach a real provider with the developer's own settings."""
    for name in os.environ.copy():
        if name.endswith(("_API_KEY", "_BASE_URL", "_TOKEN", "OPENAI_ENDPOINT", "_TOKEN_BEDROCK")):
            monkeypatch.delenv(name)
    monkeypatch.delenv("DRIPSTONE_MODEL", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")


@pytest.fixture
def server():
    running = Server()
    yield running
    running.close()


@pytest.fixture(params=wires.MODELS)
def protocol(request):
    return request.param


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr("dripstone.run.retries.FIRST_WAIT", 0.001)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium") or shutil.which("google-chrome")
    require(path, "Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


@pytest.fixture
def page(browser):
    with browser.new_page() as page:
        yield page
