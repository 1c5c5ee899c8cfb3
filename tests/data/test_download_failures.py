"""Each way in which a connection fails is named, and tried again only if that can help."""

import contextlib
import os
import socket
import socketserver
import ssl
import threading
from pathlib import Path

import pytest
from running import finished

from kpn_cli.data import download

CUT = b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nhalf"


def answer(status, *headers):
    return "\r\n".join([f"HTTP/1.1 {status}", *headers, "Content-Length: 0", "", ""]).encode()


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    command = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out certificate -subj /CN=kpn"
    finished([*command.split(), "-addext", "subjectAltName=IP:127.0.0.1"], cwd=folder)
    return folder / "certificate"


@pytest.fixture
def serve(certificate, monkeypatch):
    """Starts a loopback server that gives every request one reply and hangs up."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, certificate.with_name("key"))

    def start(reply, tls=False):
        def handle(plain, *_):
            with (
                contextlib.suppress(OSError),
                context.wrap_socket(plain, server_side=True) if tls else plain as connection,
            ):
                connection.recv(1 << 16)
                connection.sendall(reply)

        server = servers.enter_context(socketserver.TCPServer(("127.0.0.1", 0), handle))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.callback(server.shutdown)
        return f"127.0.0.1:{server.server_address[1]}"

    with contextlib.ExitStack() as servers:
        yield start


@pytest.fixture
def fails(kpn, serve, monkeypatch):
    monkeypatch.setattr(download, "RETRY_PAUSES", (0, 0))

    def check(url, cause, retried):
        messages = kpn("download", "MT", "--from", url, fails=True).stderr
        assert cause in messages.splitlines()[-1]
        assert messages.count("Trying again") == 2 * retried
        assert not list(Path("data").glob("*/*"))
        return messages

    return check


@pytest.mark.parametrize(
    ("reply", "tls", "cause", "retried"),
    [
        (b"", False, "The server dropped the connection", True),
        (b"", True, "The server dropped the connection", True),
        (CUT, True, "broke before the end", True),
        (answer("400 Bad Request"), False, "No TLS connection to the server", False),
        (answer("302 Found", "Location: /", "Connection: close"), True, "redirects too", False),
        (answer("302 Found", "Location: ftp://127.0.0.1/"), True, "leads to one", False),
        (answer("501 Not Implemented"), True, "The server answered 501", False),
        (b"hello\r\n", True, "not HTTP", True),
    ],
)
def test_a_server_at_fault(serve, fails, reply, tls, cause, retried):
    fails(f"https://{serve(reply, tls)}/", cause, retried)


def test_a_certificate_that_is_not_trusted(serve, fails, monkeypatch):
    address = serve(CUT, tls=True)
    fails(f"https://{address.replace('127.0.0.1', 'localhost')}/", "Hostname mismatch", False)
    monkeypatch.delenv("REQUESTS_CA_BUNDLE")
    fails(f"https://{address}/", "certificate is not trusted: self", False)


@pytest.mark.parametrize("content", [None, "", "-----BEGIN CERTIFICATE-----\nx\n"])
def test_a_missing_or_damaged_ca_bundle(serve, fails, monkeypatch, content):
    if content is not None:
        Path("mine.pem").write_text(content)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", "mine.pem")
    fails(f"https://{serve(CUT, tls=True)}/", "The CA bundle mine.pem", False)


@pytest.mark.parametrize(
    ("scheme", "status", "cause", "retried"),
    [
        ("https", "403 Forbidden", "The proxy answered 403 Forbidden", False),
        ("https", "407 Sign in", "The proxy answered 407", False),
        ("https", "503 Busy", "The proxy answered 503", True),
        ("http", "407 Sign in", "The proxy answered 407", False),
        ("http", "403 Forbidden", "The server or the proxy answered 403", False),
    ],
)
def test_a_proxy_that_refuses(serve, fails, monkeypatch, scheme, status, cause, retried):
    monkeypatch.setenv(f"{scheme}_proxy", f"http://ann:secret@{serve(answer(status))}")
    assert "secret" not in fails(f"{scheme}://{serve(CUT)}/", cause, retried)


def test_a_port_where_nothing_listens(serve, fails, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        fails(f"https://{address}/", "The server could not be reached: Connection refused", True)
        for scheme, cause, retried in (
            ("http", "The proxy could not be reached", True),
            ("ftp", "The proxy's address", False),
        ):
            monkeypatch.setenv("https_proxy", f"{scheme}://{address}")
            fails(f"https://{serve(CUT)}/", cause, retried)


@pytest.mark.parametrize(
    ("code", "retried"), [(socket.EAI_NONAME, False), (socket.EAI_AGAIN, True)]
)
def test_an_unknown_host(fails, monkeypatch, code, retried):
    def look_up(*_):
        raise socket.gaierror(code, "No answer")

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    fails("https://kpn.invalid/", "The server's name could not be looked up: No answer", retried)
