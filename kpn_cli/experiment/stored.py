"""One finished split in a run's folder: the split itself, its top lists and its results."""

import hashlib
import io
import json
import os
import tokenize
import zipfile
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.csr import CSR
from kpn_cli.data.interactions import Interactions
from kpn_cli.data.orders import Orders
from kpn_cli.data.tasks import Split, for_task
from kpn_cli.files import replacing, write_file
from kpn_cli.ranking.top_n import list_type

FILES = ("split.npz", "lists.npy", "samples.npz", "results.json", "metrics.csv")
# A split's last file, which vouches for the others. Format 1 has only their sizes.
CHECKSUMS, SIZES = "checksums.json", "sizes.json"


# What the readers of JSON, zip and .npy raise for bytes that are not theirs.
_DAMAGE = (
    *(OSError, ValueError, LookupError, TypeError, EOFError, SyntaxError, RuntimeError),
    *(zipfile.BadZipFile, tokenize.TokenError),
)


def _prefix(cut: int) -> str:
    """How the names of a validation cut's arrays start."""
    return f"validation-{cut + 1}." if cut else "validation."


def _require(condition: Any) -> None:
    if not condition:
        raise ValueError


class ListsFile:
    """An .npy file of [setting, user, position], padded with -1, that is never wholly in memory."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def create(self, shape: tuple[int, int, int], items: int) -> None:
        self._shape, self._type, self.length = shape, list_type(items), shape[2]
        header = io.BytesIO()
        description = {"descr": self._type.str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(header, description)
        self._start = self.path.write_bytes(header.getvalue())

    def write(self, places: Sequence[Sequence[int]], first_user: int, lists: NDArray[Any]) -> None:
        """`lists[i]` goes to each of `places[i]`."""
        # Plain writes, since a memory map would crash on a full disk instead of raising.
        _, users, length = self._shape
        with self.path.open("r+b") as file:
            for targets, rows in zip(places, np.ascontiguousarray(lists, self._type), strict=True):
                for place in targets:
                    file.seek(self._start + (place * users + first_user) * length * rows.itemsize)
                    file.write(rows.data)

    def sync(self) -> None:
        with self.path.open("r+b") as file:
            os.fsync(file.fileno())

    def read(self, index: Any) -> NDArray[np.int32]:
        return np.array(np.load(self.path, mmap_mode="r")[index], np.int32, order="C")


def _arrays_of(split: Split) -> dict[str, NDArray[Any]]:
    train, ids = split.train, json.dumps([split.train.user_ids, split.item_ids]).encode()
    arrays: dict[str, Any] = {"ids": np.frombuffer(ids, np.uint8), "item_ties": train.catalog.ties}
    if train.catalog.names:
        arrays["item_names"] = np.frombuffer(json.dumps(train.catalog.names).encode(), np.uint8)
    if train.orders:
        arrays |= {f"order_{part}": array for part, array in train.orders.as_arrays().items()}
    if split.others:
        arrays["basket_ids"] = np.frombuffer(json.dumps(split.user_ids).encode(), np.uint8)
    for name, part, times in (
        ("train", train.ratings, train.times),
        ("test", split.test, split.test_times),
        *([("shown", split.others.ratings, None)] if split.others else []),
    ):
        single = part.values.astype(np.float32)
        arrays[f"{name}_starts"] = part.starts
        arrays[f"{name}_items"] = part.columns.astype(list_type(len(split.item_ids)))
        arrays[f"{name}_ratings"] = single if (single == part.values).all() else part.values
        arrays |= {} if times is None else {f"{name}_times": times}
    return arrays


def _split_of(file: Mapping[str, NDArray[Any]], prefix: str, seed: int) -> Split:
    names_in_file = (key.removeprefix(prefix) for key in file if key.startswith(prefix))
    arrays = {name: file[prefix + name] for name in names_in_file if "." not in name}
    user_ids, item_ids = json.loads(arrays["ids"].tobytes())
    names = json.loads(arrays["item_names"].tobytes()) if "item_names" in arrays else None

    def part(name: str) -> CSR:
        starts, items, ratings = (arrays[f"{name}_{key}"] for key in ("starts", "items", "ratings"))
        return CSR(starts, items.astype(np.uint32), ratings.astype(np.float64))

    train = Interactions.stored(
        user_ids,
        item_ids,
        arrays["item_ties"],
        part("train"),
        arrays.get("train_times"),
        seed,
        names,
    )
    if "order_times" in arrays:
        orders = Orders.stored(lambda key: arrays[f"order_{key}"], len(user_ids), len(item_ids))
        _require((train.ratings.find(orders.lines) >= 0).all())
        train = for_task(train, "next", orders)
    baskets = None
    if "basket_ids" in arrays:
        ids = json.loads(arrays["basket_ids"].tobytes())
        baskets = train.visitors(ids, part("shown").checked(len(ids), len(item_ids)))
    test = part("test").checked(len(baskets or train), len(item_ids))
    _require(arrays.get("test_times", test.values).shape == test.values.shape)
    return Split(train, test, arrays.get("test_times"), others=baskets)


class StoredSplit:
    """A backtest's earlier windows have a split and lists of their own, whose names start so."""

    def __init__(self, folder: Path, start: str = "") -> None:
        self.folder, self._split = folder, f"{start}split.npz"
        self.lists = ListsFile(folder / f"{start}lists.npy")

    def windows(self, count: int | None = None) -> list["StoredSplit"]:
        """In the order of time. The last, and without a backtest the only one, is itself."""
        count = count or len(self.results.get("windows", ()))
        return [*(StoredSplit(self.folder, f"window-{n}.") for n in range(1, count)), self]

    def files(self) -> list[str]:
        """Those that it has or may have. The last vouches for the others."""
        of_windows = (self.folder.glob(f"window-*.{name}") for name in FILES[:2])
        return [*FILES, *sorted(file.name for found in of_windows for file in found), CHECKSUMS]

    def save_split(self, split: Split, candidates: NDArray[np.int64], cuts: list[Split]) -> None:
        """`cuts` are the training part, split again for validation."""
        arrays = _arrays_of(split) | {"candidates": candidates}
        for cut, inner in enumerate(cuts):
            arrays |= {_prefix(cut) + key: array for key, array in _arrays_of(inner).items()}
        self._save_arrays(self._split, arrays)

    def save_samples(self, samples: dict[str, NDArray[Any]]) -> None:
        self._save_arrays("samples.npz", samples)

    def save_results(self, results: dict[str, Any], metric_rows: str) -> None:
        write_file(self.folder / "metrics.csv", metric_rows)
        write_file(self.folder / "results.json", json.dumps(results, allow_nan=False))

    def _save_arrays(self, name: str, arrays: dict[str, Any]) -> None:
        with replacing(self.folder / name) as file:
            np.savez(file, **arrays)

    def seal(self) -> None:
        write_file(
            self.folder / CHECKSUMS,
            json.dumps({name: self._sha(name) for name in self.files()[:-1]}),
        )

    def _sha(self, name: str) -> str:
        with (self.folder / name).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def damage(self, format_version: int) -> Path | None:
        """The first file that is missing, or is not as it was written."""
        name = SIZES if format_version == 1 else CHECKSUMS
        try:
            recorded = json.loads((self.folder / name).read_bytes())
            for name, expected in [
                (name, recorded[name]) for name in dict.fromkeys([*FILES, *recorded])
            ]:
                _require(name in self.files())
                size = (self.folder / name).stat().st_size
                _require(expected == (size if format_version == 1 else self._sha(name)))
            # A checksum is no proof of what a file holds.
            name = "results.json"
            settings, _, windows = self.settings, self.key, self.windows()
            name = "samples.npz"
            self.samples()
            for window in windows:
                name = window._split
                split, _ = window.split(), window.validation()
                users, items = len(split.user_ids), len(split.item_ids)
                _require(window.candidates().shape == (users,))
                name = window.lists.path.name
                lists = np.load(window.lists.path, mmap_mode="r")
                _require(lists.dtype == list_type(items) and lists.ndim == 3)
                _require(lists.shape[:2] == (len(settings), users))
                for place in range(len(settings)):
                    listed = window.lists.read(place)
                    _require(listed.min() >= -1 and listed.max() < items)
        except _DAMAGE:
            return self.folder / name
        return None

    @cached_property
    def results(self) -> dict[str, Any]:
        return json.loads((self.folder / "results.json").read_bytes())

    @property
    def key(self) -> tuple[str, int]:
        """The dataset's name, and the seed."""
        return self.results["summary"]["dataset"], self.results["summary"]["seed"]

    @property
    def settings(self) -> list[tuple[str, int]]:
        """What the first index of `lists` means: a method's name, and k."""
        return [(name, k) for name, k in self.results["settings"]]

    def metric_rows(self) -> bytes:
        return (self.folder / "metrics.csv").read_bytes()

    def split(self) -> Split:
        with np.load(self.folder / self._split) as arrays:
            return _split_of(arrays, "", self.key[1])

    def validation(self) -> list[Split]:
        """The training part, as it was split again for picking."""
        cuts: list[Split] = []
        with np.load(self.folder / self._split) as arrays:
            while f"{_prefix(len(cuts))}ids" in arrays:
                cuts.append(_split_of(arrays, _prefix(len(cuts)), self.key[1]))
        return cuts

    def candidates(self) -> NDArray[np.int64]:
        """Each user's number of candidates under the baseline's weights."""
        with np.load(self.folder / self._split) as arrays:
            return arrays["candidates"]

    def samples(self) -> dict[str, NDArray[Any]]:
        with np.load(self.folder / "samples.npz") as arrays:
            return dict(arrays)
