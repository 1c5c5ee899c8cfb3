"""A cluster worker's side of `cluster.py`."""

import hashlib
import importlib
import logging
import pickle
import threading
import weakref
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import kpn_cli
from kpn_cli.errors import quoted
from kpn_cli.experiment.manifest import RESULTS_VERSION

log = logging.getLogger(__name__)

# Imports every task now, so that what a worker runs is the source that is hashed below.
importlib.import_module("kpn_cli.api")


def _source_digest() -> str:
    package = Path(kpn_cli.__file__).parent
    files = sorted(package.rglob("*.py"))
    return hashlib.sha256("".join(f.read_text("utf-8") for f in files).encode()).hexdigest()[:12]


# Two checkouts can share a version number, so the source counts too.
IDENTITY = f"kpn {kpn_cli.__version__} (results version {RESULTS_VERSION}, code {_source_digest()})"

_stages: dict[str, Any] = {}
_unpacking = threading.Lock()


def serve(stage: str, parcel: NDArray[np.uint8], block: bytes) -> tuple[str | None, Any]:
    """A failure goes back as text: Dask never reports an exception that it cannot unpickle."""
    try:
        task, shared = _unpacked(stage, parcel)
        return None, task(shared, pickle.loads(block))
    except Exception as error:
        log.exception("A block failed.")
        return f"failed with {quoted(error, 200)}. Its log has the details", None


def _unpacked(stage: str, parcel: NDArray[np.uint8]) -> Any:
    """A worker's threads share one copy, for as long as Dask keeps the parcel."""
    with _unpacking:
        if (unpacked := _stages.get(stage)) is None:
            unpacked = _stages[stage] = pickle.loads(parcel.data)
            weakref.finalize(parcel, _stages.pop, stage, None)
    return unpacked
