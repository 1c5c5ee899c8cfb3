"""What a request must pass before it is looked at: its host and its token."""

import base64
import contextlib
import hmac
import ipaddress
import logging
import re
from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

log = logging.getLogger(__name__)

_HOST = re.compile(r"(?:\[([\da-f:.]+)\]|([\w.-]+))(?::\d*)?")
# A list can reveal what a customer bought, so no cache keeps one.
_HEADERS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]


def is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return False


def refusal(status: int, cause: str, **headers: str) -> JSONResponse:
    return JSONResponse(
        {"error": cause}, status, {k.replace("_", "-"): v for k, v in headers.items()}
    )


@dataclass
class Guard:
    """`local_name` is the name of the loopback address that it listens on, or None for any other.

    There, a page from elsewhere could reach the server under a name that it controls, so the Host
    header must name this machine. Elsewhere the `token` keeps such a page out.
    """

    app: ASGIApp
    local_name: str | None
    token: bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_private(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        try:
            await (self._refused(Request(scope)) or self.app)(scope, receive, send_private)
        # The application has answered with 500. The error's own text could hold an id.
        except Exception as error:
            log.error(f"A request failed with {type(error).__name__}.")

    def _refused(self, request: Request) -> JSONResponse | None:
        parts = _HOST.fullmatch(request.headers.get("host", "").lower())
        host = parts[1] or parts[2] if parts else ""
        if self.local_name and host not in ("localhost", self.local_name) and not is_loopback(host):
            return refusal(400, "the Host header must name this machine, as localhost does.")
        if self.token and request.scope["path"] != "/health" and not self._has_token(request):
            cause = "give the token, as in `Authorization: Bearer TOKEN`."
            return refusal(401, cause, www_authenticate='Basic realm="kpn", charset="UTF-8"')
        return None

    def _has_token(self, request: Request) -> bool:
        """A browser asks for it as a password, with any name."""
        scheme, _, given = (
            request.headers.get("authorization", "").encode("latin-1").partition(b" ")
        )
        if scheme.lower() == b"basic":
            with contextlib.suppress(ValueError):
                return hmac.compare_digest(base64.b64decode(given).partition(b":")[2], self.token)
        return scheme.lower() == b"bearer" and hmac.compare_digest(given.strip(), self.token)
