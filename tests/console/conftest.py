"""One Chromium, one tab and one server for all tests, since starting them costs more than most tests do."""

import shutil
import threading

import pytest
from waitress.server import create_server

from pipeline.console.access_keys import keys_for
from pipeline.console.app import create_app
from tests.support.console import chromium
from tests.support.harness import require
from tests.support.postgres_server import free_port

DESKTOP = {"width": 1280, "height": 720}


class Tab:
    def __init__(self, browser, folder):
        port = free_port()
        self.origin, self.keys, self.trouble = f"http://127.0.0.1:{port}", keys_for(folder, port, renew=False), []
        self.app = create_app(folder, self.keys)
        self.server = create_server(self.app, host="127.0.0.1", port=port, threads=6)
        threading.Thread(target=self.server.run, daemon=True).start()
        self.page = page = browser.new_context(base_url=f"{self.origin}{self.keys.home}/").new_page()
        page.on("console", lambda message: message.type == "error" and self.trouble.append(message.text))
        page.on("pageerror", lambda error: self.trouble.append(str(error)))
        page.on("request", lambda sent: sent.url.startswith(f"{self.origin}/") or self.trouble.append(sent.url))

    def visit(self, project):
        self.app.config["WORKSPACE"] = project.root
        self.page.set_viewport_size(DESKTOP)
        self.page.emulate_media(color_scheme="light")
        self.page.goto(f"{self.origin}/?token={self.keys.token}")
        return self.page


@pytest.fixture(scope="package")
def tab(tmp_path_factory):
    require(shutil.which("chromium"), "Chromium")
    with chromium() as browser:
        opened = Tab(browser, tmp_path_factory.mktemp("console"))
        yield opened
    # In the server's own thread, which ends with its last socket.
    opened.server.trigger.pull_trigger(opened.server.close)
    opened.server.task_dispatcher.shutdown()


@pytest.fixture
def visit(tab):
    """Serves a project, and gives a page that has been admitted. A script's error or a foreign request fails it."""
    tab.trouble.clear()
    yield tab.visit
    assert tab.trouble == []
