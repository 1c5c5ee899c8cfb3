"""A fitted model as one file. Nothing in it is pickled.

kpn model 2\\n   the format's version
8 bytes         the length of the content, little-endian
32 bytes        its SHA-256
the content     arrays in NumPy's .npy format: JSON as bytes, and then those that it names
"""

import hashlib
import json
import os
from collections.abc import Callable
from io import BufferedReader
from pathlib import Path
from typing import Annotated, Any, BinaryIO, NamedTuple, TypeVar

import numpy as np
from numpy.lib.format import read_array, write_array
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from kpn_cli import __version__, plugins
from kpn_cli._kernels.csr import CSR, pair_keys
from kpn_cli.config.base import Task
from kpn_cli.config.datasets import DatasetSpec
from kpn_cli.config.experiment import Seed
from kpn_cli.config.grid import GridError, expand
from kpn_cli.config.methods import ALGORITHMS, Setting
from kpn_cli.data.interactions import Interactions
from kpn_cli.data.orders import Orders, are_dates
from kpn_cli.data.tasks import for_task, may_repeat
from kpn_cli.errors import Argument, KpnError, quoted
from kpn_cli.files import replacing
from kpn_cli.models.learned import Learned
from kpn_cli.serving.similar import still_selling

# Format 2 adds `svd`, the task, the orders and what still sells.
FORMAT_VERSION = 2
_START = b"kpn model "


Model = TypeVar("Model")


class SavedModel(NamedTuple):
    """What a model is made from.

    `other_users` are those whom the training part lacks. `dropped` has a row for each training user
    and then each of those: the items that they have a row for, but no training rating. `dataset`
    has the keys by which the ratings were read, and histories will be. `latest` is the time of
    the latest row, in ISO 8601. Under `half_life`, `selling` marks the items that still sell.
    """

    setting: Setting
    train: Interactions
    other_users: list[str]
    dropped: CSR
    dataset: dict[str, Any]
    integer_ids: frozenset[str]
    learned: Learned
    task: Task
    latest: str | None
    selling: NDArray[np.bool_] | None


def latest_of(times: NDArray[Any] | None) -> str | None:
    return f"{times.max().astype('M8[s]')}Z" if times is not None and are_dates(times) else None


class _Description(BaseModel):
    """The file's JSON. `arrays` names the arrays that follow it, in their order."""

    kpn: str
    method: str
    k: Annotated[int, Field(ge=0, le=10**9)]
    parameters: dict[str, Any]
    plugins: dict[str, str]
    seed: Seed
    task: Task = "new"
    latest: str | None = None
    dataset: dict[str, Any]
    integer_ids: list[str]
    user_ids: list[str]
    other_user_ids: list[str]
    item_ids: list[str]
    item_names: list[str] | None
    arrays: list[str]


def is_model_file(path: Path) -> bool:
    """Also a damaged one: a config is text, and has no .npy header."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(100)
    return (bool(start) and _START.startswith(start[: len(_START)])) or b"\x93NUMPY" in start


class _Hashing:
    def __init__(self, file: BinaryIO) -> None:
        self.file, self.digest = file, hashlib.sha256()

    def write(self, data: bytes) -> None:
        self.digest.update(data)
        self.file.write(data)


def save(model: SavedModel, path: Path) -> None:
    train, (name, k, method) = model.train, model.setting
    arrays: dict[str, Any] = {"item_ties": train.catalog.ties} | {
        f"learned.{n}": a for n, a in model.learned.arrays.items()
    }
    for key, matrix in (("ratings", train.ratings), ("dropped", model.dropped)):
        arrays |= {f"{key}.{part}": array for part, array in matrix._asdict().items()}
    if method.half_life:
        arrays["times"] = train.times
    if train.orders:
        arrays |= {f"orders.{part}": array for part, array in train.orders.as_arrays().items()}
    if model.selling is not None:
        arrays["selling"] = model.selling
    description = _Description(
        kpn=__version__,
        method=name,
        k=k,
        parameters=method.model_dump(mode="json", by_alias=True, exclude={"variant_of"}),
        plugins=plugins.sources_of([method]),
        seed=train.catalog.seed,
        task=model.task,
        latest=model.latest,
        dataset=model.dataset,
        integer_ids=sorted(model.integer_ids),
        user_ids=train.user_ids,
        other_user_ids=model.other_users,
        item_ids=train.catalog.ids,
        item_names=train.catalog.names,
        arrays=list(arrays),
    )
    text = json.dumps(description.model_dump()).encode()
    with replacing(path) as file:
        start = file.write(b"%s%d\n%s" % (_START, FORMAT_VERSION, bytes(40)))
        content = _Hashing(file)
        for array in (np.frombuffer(text, np.uint8), *arrays.values()):
            write_array(content, array, allow_pickle=False)
        length = file.tell() - start
        file.seek(start - 40)
        file.write(length.to_bytes(8, "little") + content.digest.digest())


def load(path: Path, build: Callable[[SavedModel], Model]) -> Model:
    """The learned arrays are checked only as `build` asks for them."""
    try:
        with path.open("rb") as file:
            _check(file, path)
            text = read_array(file, allow_pickle=False).tobytes()
            description = _Description.model_validate(json.loads(text), strict=True)
            arrays = {name: read_array(file, allow_pickle=False) for name in description.arrays}
        return build(_restored(description, arrays))
    except OSError as error:
        raise KpnError(f"{path} cannot be read: {error.strerror}.") from None
    except (ValueError, LookupError, TypeError, AttributeError, GridError) as error:
        raise KpnError(
            f"{path} is not as kpn writes a model ({quoted(error, 150)}). Fit it again."
        ) from None


def _check(file: BufferedReader, path: Path) -> None:
    """Leaves the file at the start of its content."""
    line = file.readline(40)
    truncated = f"{path} is truncated: its end is missing. Copy it, or fit it, again."
    if _START.startswith(line):
        raise KpnError(truncated)
    if not line.startswith(_START) or not (version := line[len(_START) :].strip()).isdigit():
        raise KpnError(f"{path} is not a model that `kpn fit` wrote, or its start is damaged.")
    if int(version) > FORMAT_VERSION:
        raise KpnError(f"{path} has format {int(version)}, from a newer kpn. Upgrade kpn.")
    length, digest, start = int.from_bytes(file.read(8), "little"), file.read(32), file.tell()
    if len(digest) < 32 or (size := os.fstat(file.fileno()).st_size - start) < length:
        raise KpnError(truncated)
    is_intact = line == b"%s%d\n" % (_START, max(int(version), 1)) and size == length
    if not is_intact or hashlib.file_digest(file, "sha256").digest() != digest:
        raise KpnError(f"{path} is damaged: its checksum is wrong. Copy it, or fit it, again.")
    file.seek(start)


def _restored(description: _Description, arrays: dict[str, NDArray[Any]]) -> SavedModel:
    (method,) = expand({"stored": description.parameters}, {}, 1, {"stored": True}).values()
    loaded = plugins.sources_of([method])
    for name, source in description.plugins.items():
        if loaded.get(name) != source:
            state = "has changed since the fit" if name in loaded else "is not loaded"
            raise KpnError(
                f"the model's plug-in {quoted(name)} {state}. Load it with ",
                Argument("plugin"),
                ".",
            )
    if method.algorithm not in ALGORITHMS or method.algorithm == "lists":
        raise ValueError("its method cannot recommend")
    if method.uses_k and not description.k:
        raise ValueError("its method lacks k")
    DatasetSpec.model_validate(description.dataset | {"path": "histories"})
    users, others, items = description.user_ids, description.other_user_ids, description.item_ids
    if len({*users, *others}) + len({*items}) < len(users) + len(others) + len(items):
        raise ValueError("an id is repeated")
    ratings, dropped = (
        _rows(arrays, key, height, len(items))
        for key, height in (("ratings", len(users)), ("dropped", len(users) + len(others)))
    )
    ties, times = arrays["item_ties"], arrays.get("times")
    train = Interactions.stored(
        users, items, ties, ratings, times, description.seed, description.item_names
    )
    if not (ratings.sizes.min() and train.catalog.popularity.min()):
        raise ValueError("a user or an item has no rating")
    task = description.task
    if method.reads_orders and not may_repeat(task):
        raise ValueError("its method does not suit its task")
    if may_repeat(task):
        orders = Orders.stored(lambda part: arrays[f"orders.{part}"], len(users), len(items))
        train = for_task(train, task, orders)
    if (selling := arrays.get("selling")) is None:
        # Format 1 has only its ratings' times.
        selling = still_selling(train, method.half_life, [(ratings.columns, ratings.values, times)])
    elif (selling.shape, selling.dtype) != (ties.shape, np.bool_):
        raise ValueError("`selling` is malformed")
    learned = {n.removeprefix("learned."): a for n, a in arrays.items() if n.startswith("learned.")}
    setting = Setting(description.method, description.k, method)
    integers = frozenset(description.integer_ids)
    return SavedModel(
        setting,
        train,
        others,
        dropped,
        description.dataset,
        integers,
        Learned(learned),
        task,
        description.latest or latest_of(times),
        selling,
    )


def _rows(arrays: dict[str, NDArray[Any]], key: str, height: int, width: int) -> CSR:
    """Kernels check no bounds, and size their workspaces for an item at most once in a row."""
    rows = CSR(*(arrays[f"{key}.{part}"] for part in CSR._fields)).checked(height, width)
    pairs = pair_keys(rows.owners(), rows.columns)
    if (pairs[1:] <= pairs[:-1]).any() or not np.isfinite(rows.values).all():
        raise ValueError(f"{key} is out of order, or not all numbers")
    return rows
