"""Listening on an address, until a signal ends it."""

import functools
import gc
import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import uvicorn

from kpn_cli.errors import KpnError, quoted
from kpn_cli.server.app import application
from kpn_cli.server.guard import Guard, is_loopback
from kpn_cli.server.watching import WatchedModel, follow, watched

log = logging.getLogger(__name__)

TOKEN = "KPN_TOKEN"
# After SIGTERM, the requests in flight have so long.
_SECONDS_TO_FINISH = 20


def serve(paths: Sequence[Path], host: str, port: int) -> None:
    """Until SIGTERM or Ctrl-C."""
    family, address = _address(host, port)
    is_local, token = is_loopback(address[0]), os.fsencode(os.environ.get(TOKEN, "").strip())
    if not (is_local or token):
        raise KpnError(
            f"other machines can reach {address[0]}, and a list can reveal what a customer bought. "
            f"Put a long secret in the environment variable {TOKEN}: requests must then carry it."
        )
    _prepare_process()
    models = watched(paths)
    app = Guard(application(models), host.lower() if is_local else None, token)
    run(app, family, address, list(models.values()))


def _prepare_process() -> None:
    # Those messages name users and items, and the answers say the same.
    logging.getLogger("kpn_cli.serving").setLevel(logging.ERROR)
    logging.getLogger("asyncio").addFilter(_say_briefly)
    # Uvicorn finishes the requests in flight, and then passes the signal on.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    # Each reload looks for cycles to free the former model, and need not search the imports.
    gc.freeze()


_say_once = functools.cache(log.error)


def _say_briefly(record: logging.LogRecord) -> bool:
    """Without free descriptors, asyncio would log thousands of tracebacks a second."""
    _say_once(record.getMessage().partition("\n")[0])
    return False


def _address(host: str, port: int) -> tuple[socket.AddressFamily, Any]:
    """Resolved once, so that the address that is checked is the one that is listened on."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise KpnError(f"{quoted(host)} is no address, and no known host's name.") from None
    family, *_, address = min(found, key=lambda one: one[0] != socket.AF_INET)
    return family, address


def run(app: Guard, family: socket.AddressFamily, address: Any, models: list[WatchedModel]) -> None:
    config = uvicorn.Config(
        app,
        # Unlike httptools, h11 limits the size of a request's headers.
        http="h11",
        ws="none",
        lifespan="off",
        # An access log would hold the ids in queries.
        access_log=False,
        log_level="error",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
    )
    stopped = threading.Event()
    with socket.create_server(address, family=family, backlog=config.backlog) as listener:
        # Or the body of each answer would wait for its headers to be acknowledged.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        host, port, *_ = listener.getsockname()
        names = ", ".join(model.path.stem for model in models)
        log.info(f"Serving {names} at http://{f'[{host}]' if ':' in host else host}:{port}")
        threading.Thread(target=follow, args=(models, stopped), daemon=True).start()
        try:
            uvicorn.Server(config).run([listener])
        finally:
            stopped.set()
