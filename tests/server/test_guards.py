"""Who may ask, how much, and what is kept of it."""

import asyncio
import base64
import json
import os
from pathlib import Path
from unittest import mock

import pytest
from running import KPN, finished, serving

from kpn_cli import api
from kpn_cli.errors import KpnError
from kpn_cli.server import answers, app, running
from kpn_cli.server.guard import Guard
from kpn_cli.server.messages import Question
from kpn_cli.server.queue import Queue

TOKEN = "a long sécret"


@pytest.fixture(scope="module")
def model(tmp_path_factory, fit):
    return fit(tmp_path_factory.mktemp("model") / "shop.kpn", select="popular")


@pytest.fixture(scope="module")
def server(model):
    with serving(model) as running:
        yield running


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"", 422, "must be a JSON object"),
        (b'{"basket": ["i1"', 422, "line 1 column 16"),
        (b"[" * 50_000, 422, "must be a JSON object"),
        (b'["i1"]', 422, "must be a JSON object"),
        (b'{"basket": ["\xff"]}', 422, "Invalid JSON"),
        (b'{"basket": ["\\ud800"]}', 422, "Invalid JSON"),
        (b'{"basket": {"i1": NaN}}', 422, "'basket': Input should be a finite number"),
        ({"basket": "i1"}, 422, "'basket': Input should be a valid"),
        ({"basket": [1.5]}, 422, "'basket': an id is text or a whole number"),
        ({"basket": [True]}, 422, "'basket'"),
        ({"basket": ["i1"] * 1001}, 422, "at most 1000 items"),
        ({"basket": {f"i{n}": 1 for n in range(1001)}}, 422, "at most 1000 items"),
        ({"user": "u" * 1001}, 422, "at most 1000 characters"),
        ({"l": 0}, 422, "'l': Input should be greater than or equal to 1"),
        ({"l": 1001}, 422, "less than or equal to 1000"),
        ({"baskets": []}, 422, "'baskets': Extra inputs"),
        ({"exclude": "sold-out.txt"}, 422, "'exclude'"),
        ({"only": "shop.kpn"}, 422, "'only'"),
        ({"model": "../shop.kpn"}, 404, "no model is named"),
        ({"exclude": ["I1"]}, 400, "'I1' is spelt 'i1'"),
        ({"bought_before": True}, 400, "needs a model for `task: next`"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_malformed_request_gets_its_cause(server, body, status, cause):
    response = server.request("/recommend", body)
    assert (response.status, cause in response.json["error"]) == (status, True), response.text


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/similar", 422, "'item': Field required"),
        ("/similar?item=i1&l=1001", 422, "'l'"),
        ("/items?model=other", 404, "no model is named 'other'"),
        ("/similar?item=i1&modle=shop", 422, "no 'modle'. Did you mean 'model'?"),
        ("/similar?item=i1&item=i2", 422, "'item' more than once"),
        ("/items?query=tea", 422, "no 'query'"),
        ("/recommend", 405, "Method Not Allowed. Use POST"),
        ("/docs", 404, "Not Found"),
        ("/shop.kpn", 404, "Not Found"),
    ],
)
def test_a_malformed_query_gets_its_cause(server, path, status, cause):
    response = server.request(path)
    assert (response.status, cause in response.json["error"]) == (status, True), response.text


def test_a_list_takes_no_key_from_the_query(server):
    response = server.request("/recommend?model=other", {"basket": ["i1"]})
    assert (response.status, "Give it in the body" in response.json["error"]) == (422, True)


def test_a_stalled_body_is_refused(monkeypatch):
    monkeypatch.setattr(app, "SECONDS_FOR_A_BODY", 0)
    scope = {"type": "http", "method": "POST", "path": "/recommend"}
    scope, send = scope | {"headers": [], "query_string": b""}, mock.AsyncMock()
    asyncio.run(app.application({})(scope, lambda: asyncio.Event().wait(), send))
    assert send.call_args_list[0].args[0]["status"] == 408


def test_requests_at_the_limits_and_as_people_save_them(server):
    assert len(server.ask(basket=[*range(1000)], l=1000)["items"]) == 50
    plain = server.ask(basket=["i1"])
    for body in (b'\xef\xbb\xbf{"basket": [" i1"]}\r\n', b'{"basket": ["i1"]}'.ljust(1_000_000)):
        assert server.request("/recommend", body).json == plain


@pytest.mark.parametrize("header", ["Content-Length: 1000001", "Transfer-Encoding: chunked"])
def test_a_large_body_is_refused_before_its_end(server, header):
    with server.connection() as connection:
        connection.putrequest("POST", "/recommend")
        connection.putheader(*header.split(": "))
        connection.endheaders()
        if "chunked" in header:
            connection.send(b"%x\r\n%s\r\n" % (1_000_001, b" " * 1_000_001))
        response = connection.getresponse()
        assert response.status == 413
        assert json.load(response) == {"error": "the body has over 1,000,000 bytes."}


@pytest.mark.parametrize("path", ["/", "/health", "/similar?item=i1"])
def test_the_host_must_be_this_machine_and_no_other_site_is_let_in(server, path):
    for host in ("shop.example", "localhost.example", "127.0.0.1.example:80", "x@localhost", ""):
        assert server.request(path, Host=host).status == 400
    for host in ("localhost", "LOCALHOST:8000", "127.0.0.1", "[::1]:8000"):
        response = server.request(path, Host=host, Origin="https://shop.example")
        assert (response.status, response.headers["cache-control"]) == (200, "no-store")
        assert "access-control" not in str(response.headers).lower()


def test_a_token_guards_all_but_the_health_check_and_the_log_holds_no_id(model):
    def basic(text):
        return b"Basic " + base64.b64encode(text.encode())

    with serving(model, env=os.environ | {"KPN_TOKEN": TOKEN}) as server:
        assert server.request("/health").status == 200
        paths = {"/recommend": {"user": "c-104", "basket": ["sku-77"], "exclude": ["sku-12"]}}
        paths |= dict.fromkeys(["/", "/similar?item=sku-77", "/items?q=sku-77", "/openapi.json"])
        wrong = ["", "Bearer ", "Bearer a long", TOKEN.encode(), basic(TOKEN), "Basic ?"]
        for path, body in paths.items():
            for given in wrong:
                assert server.request(path, body, Authorization=given).status == 401
            for given in (f"Bearer {TOKEN}".encode(), basic(f"any:{TOKEN}")):
                assert server.request(path, body, Authorization=given).status == 200
        assert server.request("/health/../items").status == 401
        server.request("/recommend", {"l": "sku-77"}, Authorization=basic(f":{TOKEN}"))
        server.process.terminate()
        assert server.process.communicate() == ("", "")


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1"])
def test_any_other_address_needs_a_token(kpn, model, monkeypatch, host):
    """Nothing listens here: `run` is replaced."""
    monkeypatch.setenv("KPN_TOKEN", " ")
    with mock.patch.multiple(running, run=mock.DEFAULT, _prepare_process=mock.DEFAULT) as mocks:
        assert "KPN_TOKEN" in kpn("serve", model, "--host", host, fails=True).stderr
        mocks["run"].assert_not_called()
        monkeypatch.setenv("KPN_TOKEN", TOKEN)
        kpn("serve", model, "--host", host)
        guard, _, address, _ = mocks["run"].call_args.args
        assert (guard.token, guard.local_name, address[:2]) == (TOKEN.encode(), None, (host, 8000))
        kpn("serve", model)
        assert mocks["run"].call_args.args[2] == ("127.0.0.1", 8000)


def test_it_does_not_start_without_its_models_or_its_port(kpn, model, server):
    Path("shop.kpn").write_bytes(model.read_bytes()[:-1])
    for arguments, cause in {
        ("shop.kpn",): "truncated",
        (model, "shop.kpn"): "two models would be named 'shop'",
        (model, "--port", server.address.rpartition(":")[2]): "already in use",
    }.items():
        assert cause in finished([*KPN, "serve", *arguments], fails=True).stderr


def test_an_unexpected_error_is_logged_without_its_text(caplog):
    async def failing(*_):
        raise KeyError("c-104")

    scope = {"type": "http", "path": "/", "headers": []}
    asyncio.run(Guard(failing, None, b"")(scope, None, None))
    assert "KeyError" in caplog.text and "c-104" not in caplog.text


def test_one_requests_mistake_fails_no_other_of_its_block(tmp_path):
    config = {
        "datasets": [{"name": "synthetic", "transform": "log"}],
        "methods": {"e": {"algorithm": "ease"}},
    }
    model = api.fit(config, method="e")
    item = model.train.catalog.ids[0]
    questions = [Question(basket={item: rating}) for rating in (1, -1, 3)]

    async def at_once():
        queue = Queue()
        asking = (queue.recommended(model, one) for one in questions)
        return await asyncio.gather(*asking, return_exceptions=True)

    first, second, third = asyncio.run(at_once())
    assert isinstance(second, KpnError)
    assert [first, third] == answers.recommended(model, questions[::2])
