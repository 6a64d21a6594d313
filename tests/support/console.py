"""`lockgate serve` as a process of its own, and a browser for it."""

import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass

import httpx

from tests.support.harness import CHECKOUT

# Without these, Chromium calls home by itself.
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-gpu"]


@dataclass
class Served:
    # With the token.
    address: str
    origin: str
    # The path under which its pages lie.
    home: str
    # It has exchanged the token, and posts as the console's own pages do.
    client: httpx.Client

    def get(self, path, status=200):
        response = self.client.get(path.removeprefix(self.home))
        assert response.status_code == status, response.text
        return response.text

    def post(self, path, **form):
        return self.client.post(path, data=form, headers={"Origin": self.origin})


@contextmanager
def serving(root, port=0):
    command = [sys.executable, "-m", "pipeline", "-C", str(root), "serve", "--port", str(port)]
    with subprocess.Popen(command, cwd=CHECKOUT, stdout=subprocess.PIPE, text=True) as process:
        try:
            address, origin = re.search(r"(http://[\d.:]+)\S+", process.stdout.readline()).group(0, 1)
            with httpx.Client(base_url=origin, trust_env=False, timeout=60) as client:
                home = client.get(address).headers["location"].rstrip("/")
                client.base_url = origin + home
                yield Served(address, origin, home, client)
        finally:
            process.terminate()
            process.communicate()
    assert process.returncode == 0


def overview(root):
    with serving(root) as console:
        return console.get("/")


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_QUIET)


def drawn(page):
    """Waits until the page has the answer to the last change, and has drawn its charts."""
    page.wait_for_selector("main[aria-busy=false]")
