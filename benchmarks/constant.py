"""python -m benchmarks.constant serve MODEL: `kpn serve`, with a route that does no work."""

from typing import Any
from unittest import mock

from starlette.responses import Response

from kpn_cli.__main__ import main
from kpn_cli.server import app, running


def with_constant(models: Any) -> Any:
    routes = app.application(models)

    @routes.post("/constant")
    async def constant() -> Response:
        return Response(b'{"items":[],"unknown":[]}', media_type="application/json")

    return routes


with mock.patch.object(running, "application", with_constant):
    main()
