"""Fetching a known dataset. Its file appears in the data folder only once it is verified."""

import logging
import shutil
import time
from pathlib import Path
from typing import BinaryIO

from kpn_cli.data.known import KnownDataset
from kpn_cli.data.rating_files import Reading
from kpn_cli.data.reading.archives import check_file, check_size
from kpn_cli.errors import KpnError, pasteable
from kpn_cli.files import expanded, replacing

log = logging.getLogger(__name__)

RETRY_PAUSES = (1.0, 3.0)
TIMEOUT_SECONDS = 20


class _TransferError(KpnError):
    """A failure that another attempt may not meet."""


def read_known(known: KnownDataset, data_dir: Path) -> Reading:
    """The stored copy, checked again, or else a fresh download."""
    path = known.path(data_dir)
    if not path.exists():
        return fetch(known, data_dir)
    try:
        return known.read(path, str(path))
    except KpnError as error:
        raise KpnError(f"{error} To replace it: {_command(known, data_dir)}") from None


def ensure(known: KnownDataset, data_dir: Path, origin: str | None) -> Reading:
    """Keeps a sound copy unless an `origin` is given, and replaces a damaged one."""
    path = known.path(data_dir)
    if origin is None and path.exists():
        try:
            return known.read(path, str(path))
        except KpnError as error:
            log.warning("%s", error)
    return fetch(known, data_dir, origin)


def fetch(known: KnownDataset, data_dir: Path, origin: str | None = None) -> Reading:
    """Stores the dataset's file from its own address, or from `origin`, a path or an address."""
    origin = origin or known.url
    if not origin.lower().startswith(("http://", "https://")):
        source = expanded(origin)
        check_file(source)
        with replacing(known.path(data_dir)) as file, source.open("rb") as original:
            shutil.copyfileobj(original, file)
            return _verified(known, file, origin)

    log.info("Downloading %s from %s", known.name, origin)
    pauses = list(RETRY_PAUSES)
    while True:
        try:
            with replacing(known.path(data_dir)) as file:
                _transfer(origin, file, known.name)
                return _verified(known, file, "The download")
        except KpnError as error:
            if not (isinstance(error, _TransferError) and pauses):
                raise KpnError(
                    f"Could not download {known.name}. {error} Fetch {known.url} some other way, "
                    f"then run: {_command(known, data_dir)} --from {known.file_name}"
                ) from None
            log.info("%s Trying again.", error)
            time.sleep(pauses.pop(0))


def _command(known: KnownDataset, data_dir: Path) -> str:
    folder = "" if data_dir == Path("data") else f" --data-dir {pasteable(data_dir)}"
    return f"kpn download {known.name}{folder}"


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
                passing = response.status_code >= 500 or response.status_code in (408, 429)
                raise (_TransferError if passing else KpnError)(
                    f"The server answered {response.status_code} {response.reason}."
                )
            total = response.raw.length_remaining
            with tqdm(
                desc=name, total=total, unit="B", unit_scale=True, leave=False, disable=None
            ) as progress:
                for block in response.raw.stream(1 << 16, decode_content=False):
                    progress.update(file.write(block))
                    check_size(file.tell(), "The download")
    except requests.exceptions.SSLError:
        raise KpnError("The server's TLS certificate could not be verified.") from None
    except ValueError:
        raise KpnError(f"{url} is not a valid address.") from None
    except (requests.Timeout, urllib3.exceptions.TimeoutError):
        raise _TransferError(f"The server was silent for {TIMEOUT_SECONDS} seconds.") from None
    except requests.RequestException:
        raise _TransferError("The server could not be reached.") from None
    except urllib3.exceptions.HTTPError:
        raise _TransferError("The connection broke before the end of the file.") from None
