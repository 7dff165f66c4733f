"""`convoy serve`: starts the visual server."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path
lazy import threading
lazy import webbrowser

from convoy.settings.errors import InputError
lazy from convoy.app.recorder import RunRecorder
lazy from convoy.app.scenario_editor import build_scenario_catalog
lazy from convoy.app.server import HOST, create_asgi_app, create_listening_socket, run_server


def run_command(
    file: Path | None = None,
    /,
    *,
    run: str | None = None,
    port: int = 8521,
    no_browser: bool = False,
) -> None:
    """View a run in a browser, and edit its settings.

    Parameters
    ----------
    file
        A scenario file or a built-in scenario's name; with --run, a results directory.
    run
        The id of a stored run to open.
    port
        The port on 127.0.0.1; 0 selects a free port.
    no_browser
        Only print the address.
    """
    if not all(map(find_spec, ("solara", "solara_assets", "altair"))):
        raise InputError('serve needs the viz extra; in the checkout, run: pip install ".[viz]"')

    scenarios = build_scenario_catalog(file, run)
    initial_run = next(iter(scenarios.values()))().build_run()
    with create_listening_socket(port) as listening_socket:
        app = create_asgi_app(scenarios)

        RunRecorder(initial_run)  # trigger JIT compilation before serving the page
        address = f"http://{HOST}:{listening_socket.getsockname()[1]}"
        print(f"The page is at {address}  (Ctrl-C stops the server)", flush=True)
        if not no_browser and _can_open_browser():
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        run_server(app, listening_socket)


def _can_open_browser() -> bool:
    """Without a display, `webbrowser` would start a text browser in this terminal."""
    has_display = sys.platform != "linux" or bool({"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ))
    return has_display and sys.stdout.isatty()
