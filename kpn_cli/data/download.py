"""Fetching a known dataset. Its file appears in the data folder only once it is verified."""

import logging
import os
import re
import shutil
import socket
import time
from pathlib import Path
from typing import BinaryIO

from kpn_cli.data.known import KnownDataset
from kpn_cli.data.opening.archives import check_file, check_size
from kpn_cli.data.parsing.rows import Reading
from kpn_cli.errors import Argument, KpnError, Note, ShellCommand
from kpn_cli.files import expanded, replacing

log = logging.getLogger(__name__)

RETRY_PAUSES = (1.0, 3.0)
TIMEOUT_SECONDS = 20


class _TransferError(KpnError):
    """A failure that another attempt may not meet."""


def read_known(
    known: KnownDataset, data_dir: Path, origin: str | None = None, repair: bool = False
) -> list[Reading]:
    """Of each part, the stored copy, checked again, or else a fresh one.

    An `origin` replaces any stored copy. It is a path or an address: of the file or, if there are
    two, of their folder. Without one, a damaged copy is replaced only to `repair` it.
    """
    if origin and known.test and origin.endswith(tuple(part.file_name for part in known.parts)):
        raise KpnError(
            f"{known.name} has two files. Give ", Argument("from"), " the folder of both."
        )
    readings = []
    for part in known.parts:
        if origin is None and (path := part.path(data_dir)).exists():
            try:
                readings.append(part.read(path, str(path)))
                continue
            except KpnError as error:
                if not repair:
                    command = _command(known, data_dir, "delete it and try again.")
                    raise KpnError(error, " To replace it, ", command) from None
                log.warning(error)
        source = f"{origin.rstrip('/')}/{part.file_name}" if origin and known.test else origin
        readings.append(_fetch(part, data_dir, source or part.url, known))
    return readings


def _fetch(part: KnownDataset, data_dir: Path, origin: str, known: KnownDataset) -> Reading:
    """Stores one `part` of the `known` dataset from `origin`, a path or an address."""
    if not origin.lower().startswith(("http://", "https://")):
        source = expanded(origin)
        check_file(source)
        with replacing(part.path(data_dir)) as file, source.open("rb") as original:
            shutil.copyfileobj(original, file)
            return _verified(part, file, origin)

    log.info("Downloading %s from %s", known.name, origin)
    pauses = list(RETRY_PAUSES)
    while True:
        try:
            with replacing(part.path(data_dir)) as file:
                _transfer(origin, file, known.name)
                return _verified(part, file, "The download")
        except KpnError as error:
            if not (isinstance(error, _TransferError) and pauses):
                urls = " and ".join(one.url for one in known.parts)
                copy = Argument("from", "." if known.test else known.file_name)
                instead = f"put the download in {part.path(data_dir).parent}."
                raise KpnError(
                    f"Could not download {known.name}. ",
                    error,
                    f" Fetch {urls} some other way, then ",
                    _command(known, data_dir, instead, copy),
                ) from None
            log.info(Note(error, " Trying again."))
            time.sleep(pauses.pop(0))


def _command(known: KnownDataset, data_dir: Path, instead: str, *more: Argument) -> ShellCommand:
    folder = () if data_dir == Path("data") else (Argument("data_dir", data_dir),)
    return ShellCommand(f"download {known.name}", (*folder, *more), instead)


def _verified(known: KnownDataset, file: BinaryIO, label: str) -> Reading:
    file.flush()
    return known.read(Path(file.name), label)


def _transfer(url: str, file: BinaryIO, name: str) -> None:
    import requests
    import urllib3
    from tqdm import tqdm

    try:
        # The stored bytes must be the original's, also where a server labels a .gz as encoded.
        with requests.get(
            url, stream=True, timeout=TIMEOUT_SECONDS, headers={"Accept-Encoding": "identity"}
        ) as response:
            if not response.ok:
                status, who = response.status_code, "server"
                # A proxy can answer in the server's place only where there is no TLS.
                if response.url.startswith("http:") and response.connection.proxy_manager:
                    who = "proxy" if status == 407 else "server or the proxy"
                raise _refusal(who, status, response.reason)
            total = response.raw.length_remaining
            with tqdm(
                desc=name, total=total, unit="B", unit_scale=True, leave=False, disable=None
            ) as progress:
                for block in response.raw.stream(1 << 16, decode_content=False):
                    progress.update(file.write(block))
                    check_size(file.tell(), "The download")
    except (OSError, ValueError, urllib3.exceptions.HTTPError) as error:
        # Only a failure to write the file comes with a number of its own.
        if getattr(error, "errno", None):
            raise
        raise _failure(error, url) from None


def _refusal(who: str, status: int, reason: str) -> KpnError:
    passing = status in (408, 429, 500, 502, 503, 504) or status > 511
    return (_TransferError if passing else KpnError)(f"The {who} answered {status} {reason}.")


def _failure(error: BaseException, url: str) -> KpnError:
    """Names the cause, which requests and urllib3 wrap in several errors of their own."""
    import ssl

    from requests import exceptions
    from urllib3.exceptions import ProxySchemeUnknown

    who = "proxy" if isinstance(error, exceptions.ProxyError) else "server"
    cause = error
    while not getattr(cause, "errno", None) and (inner := cause.__cause__ or cause.__context__):
        cause = inner
    if tunnel := re.match(r"Tunnel connection failed: (\d+) ?(.*)", str(cause)):
        return _refusal("proxy", int(tunnel[1]), tunnel[2])
    if "CA certificate bundle" in str(error) or getattr(cause, "library", None) == "X509":
        bundle = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
        return KpnError(
            f"The CA bundle {bundle or 'of certifi'} is missing or holds no certificates. "
            "Set REQUESTS_CA_BUNDLE to a sound one."
        )
    if isinstance(cause, ssl.SSLCertVerificationError):
        return KpnError(f"The {who}'s TLS certificate is not trusted: {cause.verify_message}.")
    if isinstance(cause, exceptions.InvalidProxyURL | ProxySchemeUnknown) or "SOCKS" in str(error):
        return KpnError("The proxy's address is not a valid http:// or https:// one.")
    if isinstance(error, ValueError):
        return KpnError(f"{url} is not a valid address, or leads to one that is not.")
    if isinstance(error, exceptions.TooManyRedirects):
        return KpnError("The server redirects too many times.")
    if isinstance(cause, socket.gaierror):
        kind = _TransferError if cause.errno == socket.EAI_AGAIN else KpnError
        return kind(f"The {who}'s name could not be looked up: {cause.strerror}.")
    if isinstance(cause, TimeoutError):
        return _TransferError(f"The {who} was silent for {TIMEOUT_SECONDS} seconds.")
    if not isinstance(error, exceptions.RequestException):
        return _TransferError("The connection broke before the end of the file.")
    if isinstance(cause, ssl.SSLEOFError | ssl.SSLZeroReturnError | ConnectionResetError):
        return _TransferError(f"The {who} dropped the connection.")
    if isinstance(cause, ssl.SSLError):
        return KpnError(f"No TLS connection to the {who} could be agreed: {cause.reason}.")
    reason = getattr(cause, "strerror", None) or "its answer is not HTTP"
    return _TransferError(f"The {who} could not be reached: {reason}.")
