"""The routes."""

import asyncio
import base64
import codecs
import hashlib
import re
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import HTMLResponse, Response

from kpn_cli import __version__
from kpn_cli.data.parsing.values import MAX_ID_CHARACTERS
from kpn_cli.errors import KpnError, quoted, suggestion
from kpn_cli.server import answers
from kpn_cli.server.guard import refusal
from kpn_cli.server.messages import (
    LONGEST_LIST,
    MOST_BYTES,
    Answer,
    Found,
    Health,
    Problem,
    Question,
    Text,
)
from kpn_cli.server.queue import Queue
from kpn_cli.server.watching import WatchedModel

# Fewer than SIGTERM allows, so that a stalled request has its answer by then.
SECONDS_FOR_A_BODY = 10

_Length = Annotated[int, Query(ge=1, le=LONGEST_LIST)]
_Text = Annotated[str, Query(max_length=MAX_ID_CHARACTERS)]
_Name = Annotated[str | None, Query(max_length=MAX_ID_CHARACTERS)]
_Items = Annotated[list[Text] | None, Query()]


def application(models: Mapping[str, WatchedModel]) -> FastAPI:
    app = FastAPI(
        title="kpn",
        version=__version__,
        # FastAPI's own pages would fetch their scripts from elsewhere.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        # Its traces and logs would hold ids.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        responses={"4XX": {"model": Problem, "description": "The cause"}},
    )
    queue = Queue()
    page = files(__package__).joinpath("page.html").read_text("utf-8")

    def named(name: str | None) -> WatchedModel:
        if name is not None and name not in models:
            raise HTTPException(
                404, f"no model is named {quoted(name)}. {suggestion(name, models)}"
            )
        return models[next(iter(models)) if name is None else name]

    # Pydantic reads the body in a fraction of FastAPI's time, whatever type `curl -d` gives it.
    content = {"application/json": {"schema": Question.model_json_schema()}}

    @app.post(
        "/recommend",
        response_model=Answer,
        openapi_extra={"requestBody": {"required": True, "content": content}},
    )
    async def recommend(request: Request) -> Response:
        _check_query(request, (), " Give it in the body.")
        asked = Question.model_validate_json(await _body(request))
        return _json(await queue.recommended(named(asked.model).version.model, asked))

    @app.get("/similar", response_model=Answer)
    async def similar(
        request: Request,
        item: _Text,
        l: _Length = 10,
        model: _Name = None,
        exclude: _Items = None,
        only: _Items = None,
    ) -> Response:
        _check_query(request, ("item", "l", "model", "exclude", "only"))
        return _json(answers.similar(named(model).version.model, item, l, exclude or [], only))

    @app.get("/items", response_model=Found)
    async def find_items(
        request: Request, q: _Text = "", l: _Length = 10, model: _Name = None
    ) -> Response:
        _check_query(request, ("q", "l", "model"))
        version = named(model).version
        return _json(answers.found(version.model, version.texts, q, l))

    @app.get("/health", response_model=Health)
    async def health(model: _Name = None) -> Response:
        states = [one.state() for one in models.values()]
        stale = [
            {key: one[key] for key in ("status", "problem")} for one in states if one["problem"]
        ]
        overall = stale[0] if stale and model is None else {}
        return _json(named(model).state() | overall | {"models": states})

    @app.get("/", include_in_schema=False)
    async def try_it() -> Response:
        return HTMLResponse(page, headers={"content-security-policy": _policy(page)})

    @app.exception_handler(KpnError)
    @app.exception_handler(HTTPException)
    @app.exception_handler(RequestValidationError)
    @app.exception_handler(ValidationError)
    @app.exception_handler(ClientDisconnect)
    async def refuse(_: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            headers = error.headers or {}
            advice = f". Use {headers['Allow']}." if "Allow" in headers else ""
            return refusal(error.status_code, error.detail + advice, **headers)
        if isinstance(error, RequestValidationError | ValidationError):
            return refusal(422, _mistake(error.errors()))
        return refusal(400, str(error))

    return app


def _check_query(request: Request, keys: Sequence[str], advice: str = "") -> None:
    """FastAPI would pass over an unknown or repeated key, and give a list that was not meant."""
    for key in request.query_params:
        if key not in keys:
            advice = advice or f" {suggestion(key, keys)}"
            raise HTTPException(422, f"the query takes no {quoted(key)}.{advice}")
        if key not in ("exclude", "only") and len(request.query_params.getlist(key)) > 1:
            raise HTTPException(422, f"the query has {quoted(key)} more than once.")


def _check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise HTTPException(413, f"the body has over {MOST_BYTES:,} bytes.")


async def _body(request: Request) -> bytes:
    _check_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    try:
        async with asyncio.timeout(SECONDS_FOR_A_BODY):
            async for chunk in request.stream():
                body += chunk
                _check_size(len(body))
    except TimeoutError:
        cause = f"the body took over {SECONDS_FOR_A_BODY} s to arrive."
        raise HTTPException(408, cause, {"Connection": "close"}) from None
    return bytes(body).removeprefix(codecs.BOM_UTF8)


def _json(content: Any) -> Response:
    return Response(to_json(content), media_type="application/json")


def _mistake(errors: Sequence[Any]) -> str:
    """A value that may have several types has an error for each: the most telling one counts."""
    error = max(errors, key=lambda one: (not one["type"].endswith("_type"), len(one["loc"])))
    if not (place := error["loc"]):
        return f'{error["msg"]}. The body must be a JSON object, such as {{"basket": ["sku-77"]}}.'
    key, cause = place[place[0] == "query"], error["msg"].replace(" after validation", "")
    if error["type"] == "string_type" and key != "model":
        cause = "an id is text or a whole number"
    return f"{quoted(key)}: {cause}."


def _policy(page: str) -> str:
    """The page may run its own script and style, and ask this server. Nothing else."""
    rules = ["default-src 'none'", "connect-src 'self'", "img-src data:", "frame-ancestors 'none'"]
    for tag, text in re.findall(r"<(script|style)>(.*?)</\1>", page, re.DOTALL):
        digest = base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
        rules.append(f"{tag}-src 'sha256-{digest}'")
    return "; ".join(rules)
