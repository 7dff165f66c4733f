"""Serves the page on the loopback interface, with Solara's outbound requests disabled."""

import os
import socket
import warnings
from pathlib import Path
from typing import Any

from convoy.app.scenario_editor import ScenarioCatalog
from convoy.settings.errors import InputError

HOST = "127.0.0.1"


def create_listening_socket(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        reason = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else error
        raise InputError(
            f"--port: cannot listen on {port} ({reason}); use another port, or 0 for any free port"
        ) from None


def create_asgi_app(catalog: ScenarioCatalog) -> Any:
    # Solara reads these variables on import. Any inherited values are meant for other apps.
    for name in [name for name in os.environ if name.upper().startswith("SOLARA_")]:
        del os.environ[name]
    os.environ.update(
        SOLARA_APP="convoy.app.page",
        SOLARA_MODE="production",
        SOLARA_TELEMETRY_MIXPANEL_ENABLE="false",
        SOLARA_TELEMETRY_SERVER_USER_ID="none",
        SOLARA_ASSETS_PROXY="true",
        SOLARA_ASSETS_FONTAWESOME_ENABLED="false",
        SOLARA_KERNEL_CULL_TIMEOUT="1h",
        SOLARA_THEME_LOADER="plain",
        SOLARA_THEME_SHOW_BANNER="false",
        SOLARA_THEME_TITLE="convoy",
    )
    warnings.filterwarnings("ignore", "Cookies with samesite=none")  # applies only to iframes
    warnings.filterwarnings("ignore", "(?s).*ComponentsView")  # a Solara warning about Mesa's code
    from solara.server import settings
    from solara.server.starlette import app, cdn_url_path
    from starlette.routing import Mount
    from starlette.staticfiles import StaticFiles

    from convoy.app import page
    from convoy.app.security_middleware import add_security_middleware

    page.SCENARIO_CATALOG.update(catalog)
    settings.assets.extra_locations = [str(Path(__file__).parent / "assets")]
    # Override Solara's CDN route, which would download any missing front-end file.
    static_files = StaticFiles(directory=settings.assets.proxy_cache_dir)
    app.router.routes.insert(0, Mount(f"/{cdn_url_path}", static_files))
    return add_security_middleware(app)


def run_server(app: Any, listener: socket.socket) -> None:
    """Serve `app` on `listener` until SIGINT."""
    import uvicorn

    config = uvicorn.Config(
        app,
        log_level="warning",
        proxy_headers=False,
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=1,
    )
    uvicorn.Server(config).run([listener])
