"""Starts `convoy serve` and drives its page in Chromium, for the tests and the benchmark."""

import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

CHROMIUM_PATH = shutil.which("chromium")
OFFLINE_CHROMIUM_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
LAPTOP_VIEWPORT = {"width": 1366, "height": 768}
TIMEOUT_MILLISECONDS = 90_000

#: Runs the CLI with an audit hook that logs socket operations and blocks outbound ones.
SOCKET_AUDIT_SCRIPT = """
import sys
log_file = open(sys.argv.pop(1), "w", buffering=1)
def audit_socket_event(event, arguments):
    if event == "socket.bind":
        print(event, arguments[1][0], file=log_file)
    elif event.startswith(("socket.connect", "socket.send", "socket.getaddr", "socket.gethostby")):
        print(event, arguments, file=log_file)
        raise OSError("outbound network access is blocked in this test")
sys.addaudithook(audit_socket_event)
from convoy.cli import main
main()
"""


def get_browser_skip_reason():
    """Return a message that names the missing browser test dependency, or None."""
    if not all(map(find_spec, ("solara", "solara_assets", "playwright"))):
        return 'requires the viz extra and Playwright: pip install ".[test]"'
    return None if CHROMIUM_PATH else "requires chromium on the PATH"


class ServerProcess(NamedTuple):
    url: str
    process: subprocess.Popen
    socket_log_path: Path

    def read_outbound_attempts(self):
        return [
            line
            for line in self.socket_log_path.read_text().splitlines()
            if "socket.bind" not in line
        ]


@contextmanager
def start_server(log_directory, *arguments):
    log_path = log_directory / "sockets.log"
    command = [sys.executable, "-c", SOCKET_AUDIT_SCRIPT, log_path, "serve", "--port", "0"]
    command += arguments
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        try:
            url_match = re.search(r"http://\S+", process.stdout.readline())
            assert url_match, "expected a URL in the first line of the server's output"
            yield ServerProcess(url_match[0], process, log_path)
            process.send_signal(signal.SIGINT)
            process.wait(30)
        finally:
            process.kill()


@contextmanager
def launch_chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM_PATH, args=OFFLINE_CHROMIUM_FLAGS
        )
        context = browser.new_context(viewport=LAPTOP_VIEWPORT)
        context.set_default_timeout(TIMEOUT_MILLISECONDS)
        yield context
        browser.close()


class BrowserTab:
    """A page object. `errors` collects script errors and the URLs of cross-origin requests."""

    def __init__(self, context, url):
        self.page = page = context.new_page()
        self.errors = []
        allowed_prefixes = (f"{url}/", f"{url.replace('http', 'ws')}/", "data:", "blob:")

        def record_external_request(request):
            if not request.url.startswith(allowed_prefixes):
                self.errors.append(request.url)

        def record_console_error(message):
            if message.type == "error":
                self.errors.append(message.text)

        page.on("request", record_external_request)
        page.on("websocket", record_external_request)
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        # A request that the content security policy blocks appears only in the console.
        page.on("console", record_console_error)
        page.goto(url)
        page.wait_for_selector(".map .axes")

    def locate_control(self, key):
        return self.page.locator(f'[data-key="{key}"]')

    def click_button(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def select_option(self, key, option):
        self.locate_control(key).locator(".v-select__slot").click()
        menu = self.page.locator(".menuable__content__active")
        menu.get_by_role("option", name=option, exact=True).click()

    def open_scenario(self, scenario):
        """Open `scenario` with no edits, which is much faster than reloading the page."""
        update_count = self.page.locator(".playback-controls").get_attribute("data-update")
        if self.locate_control("scenario").locator(".v-select__selection").inner_text() == scenario:
            self.click_button("Restore")
        else:
            self.select_option("scenario", scenario)
        self.page.wait_for_selector(
            f'.playback-controls[data-step="0"]:not([data-update="{update_count}"])'
        )

    def set_speed(self, speed):
        self.page.get_by_label("Speed", exact=True).select_option(f"{speed} steps/s")

    def fill_input(self, key, value):
        field = self.locate_control(key).locator("input")
        field.fill(str(value))
        field.press("Enter")

    def wait_for_step(self, step):
        self.page.wait_for_selector(f'.playback-controls[data-step="{step}"][data-busy="false"]')

    def read_results(self):
        """Wait for the results table, and return its cell texts by agent and column heading."""
        rows = self.page.wait_for_selector("table.results").evaluate(
            "table => [...table.rows].map(row => [...row.cells].map(cell => cell.textContent))"
        )
        return {name: dict(zip(rows[0][1:], cells, strict=True)) for name, *cells in rows[1:]}
