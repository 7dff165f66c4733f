"""ASGI middleware that rejects cross-origin requests and sets a content security policy."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

#: Matches any port, because an SSH tunnel may forward the server to a different port.
LOOPBACK_HOST_PATTERN = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
#: Vue compiles its templates in the browser, which requires both `unsafe-` sources.
CONTENT_SECURITY_POLICY = (
    "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; frame-ancestors 'none'"
)


def add_security_middleware(app: ASGIApp) -> ASGIApp:
    """Wrap `app`, checking `Host` against DNS rebinding and `Origin` against cross-site use."""

    async def handle_request(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["content-security-policy"] = CONTENT_SECURITY_POLICY
            await send(message)

        responder = app
        if scope["type"] != "lifespan" and not _is_same_origin(Headers(scope=scope)):
            forbidden_response = PlainTextResponse(
                "Expected a same-origin request to 127.0.0.1 or localhost.", 403
            )
            responder = forbidden_response if scope["type"] == "http" else WebSocketClose()
        await responder(scope, receive, send_with_policy)

    return handle_request


def _is_same_origin(headers: Headers) -> bool:
    host = headers.get("host", "")
    is_loopback = LOOPBACK_HOST_PATTERN.fullmatch(host) is not None
    return is_loopback and headers.get("origin") in (None, f"http://{host}")
