"""The public datasets that kpn knows by name: where they are, and how to tell a true copy."""

import gzip
import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from kpn_cli.config.datasets import Columns, Items, ReadOptions
from kpn_cli.data.draft import Draft
from kpn_cli.data.item_names import read_item_file
from kpn_cli.data.opening.archives import DAMAGE, GZIP_START, ZIP_START, damaged
from kpn_cli.data.parsing.rows import Reading, rows_of
from kpn_cli.data.reading import read_ratings
from kpn_cli.data.table import Dropped, collect
from kpn_cli.errors import KpnError, Note

_GROUPLENS = "https://files.grouplens.org/datasets"
_STARTS = {".zip": ZIP_START, ".gz": GZIP_START}
_REVIEW_KEYS = ("review/userId", "product/productId", "review/score", "review/time")


@dataclass(frozen=True)
class KnownDataset:
    """A copy must have the `sha256` where one is known, and else the number of `rows`.

    `names_member` is a file of item names in the same zip. A dataset that comes split has its
    training part at `url`, and beside it the `test` part: its file's name and its number of rows.
    """

    name: str
    url: str
    options: ReadOptions = field(default_factory=ReadOptions)
    sha256: str | None = None
    rows: int | None = None
    min_item_ratings: int = 1
    min_user_ratings: int = 1
    reader: Callable[[Path, str], Reading] | None = None
    names_member: str | None = None
    test: tuple[str, int] | None = None

    @property
    def parts(self) -> list["KnownDataset"]:
        """One for each file, with the training part first."""
        if not self.test:
            return [self]
        name, rows = self.test
        return [self, replace(self, url=self.url.removesuffix(self.file_name) + name, rows=rows)]

    @property
    def file_name(self) -> str:
        return self.url.rpartition("/")[2]

    def path(self, data_dir: Path) -> Path:
        """Where the original file is kept, unchanged, so that every release can open it."""
        return data_dir / self.name / self.file_name

    def read(self, path: Path, label: str) -> Reading:
        """The ratings of a file that passes every check."""
        expected = f"{label} is not {self.name}'s original {self.file_name}"
        with path.open("rb") as file:
            suffix = Path(self.file_name).suffix
            if not file.read(4).startswith(_STARTS.get(suffix, b"")):
                raise KpnError(f"{expected}: it is not a {suffix} file. Do not unpack it.")
            file.seek(0)
            found = hashlib.file_digest(file, "sha256").hexdigest() if self.sha256 else None
        if found != self.sha256:
            raise KpnError(
                f"{expected}: its SHA-256 is {found}, not {self.sha256}. "
                "It may be cut short, or another version."
            )
        if self.reader:
            reading = self.reader(path, label)
        else:
            reading = read_ratings(path, self.options, label)
        if self.rows not in (None, rows := len(reading.rows)):
            raise KpnError(f"{expected}: it has {rows:,} ratings, not {self.rows:,}.")
        if self.names_member:
            names, _ = read_item_file(Items(path=path, member=self.names_member, quotes=False))
            reading = replace(reading, names=names)
        # The layout of a known file is no news, and neither are the columns that it leaves unused.
        notes: dict[str, Note] = {k: n for k, n in reading.notes.items() if isinstance(n, Dropped)}
        return replace(reading, notes=notes, columns={}, spare={})


def read_reviews(path: Path, label: str) -> Reading:
    """SNAP's reviews: gzipped Latin-1 records of `key: value` lines."""
    roles = {"user": 0, "item": 1, "rating": 2, "time": 3}
    try:
        table = collect(label, "line", _reviews(path, label), roles)
    except DAMAGE as error:
        raise damaged(label, error) from None
    if not len(table):
        raise KpnError(f"{label} has no reviews.")
    return Reading(rows_of(table, Draft())[0], {"form": "review records, gzip"})


def _reviews(path: Path, label: str) -> Iterator[tuple[int, list[str]]]:
    starts = tuple(f"{key}:" for key in _REVIEW_KEYS)
    record: dict[str, str] = {}
    line = 0
    with gzip.open(path, "rt", encoding="latin-1", newline="\n") as file:
        for line, text in enumerate(file, 1):
            if text.startswith(starts):
                key, _, value = text.partition(":")
                if key in record:
                    break
                record[key] = value.strip()
                if len(record) == len(_REVIEW_KEYS):
                    yield line, [record.pop(key) for key in _REVIEW_KEYS]
    if record:
        missing = next(key for key in _REVIEW_KEYS if key not in record)
        raise KpnError(f"{label}, line {line}: the review before it has no {missing}.")


KNOWN = {
    dataset.name: dataset
    for dataset in (
        KnownDataset(
            "ML",
            f"{_GROUPLENS}/hetrec2011/hetrec2011-movielens-2k-v2.zip",
            ReadOptions(member="user_ratedmovies.dat"),
            rows=855_598,
        ),
        KnownDataset(
            "MT",
            "https://raw.githubusercontent.com/sidooms/MovieTweetings/"
            "a645287b5856975583467dac6432fb65f5386427/snapshots/50K/ratings.dat",
            sha256="efa8e2f6535088630acf4ddb7a674fc13b952aaaac658df4acf73cb66f16c73a",
            min_item_ratings=10,
            min_user_ratings=10,
        ),
        KnownDataset(
            "AMZ",
            "https://snap.stanford.edu/data/finefoods.txt.gz",
            rows=568_454,
            min_item_ratings=10,
            min_user_ratings=25,
            reader=read_reviews,
        ),
        KnownDataset(
            "ml-100k",
            f"{_GROUPLENS}/movielens/ml-100k.zip",
            ReadOptions(member="ml-100k/u.data"),
            sha256="50d2a982c66986937beb9ffb3aa76efe955bf3d5c6b761f4e3a7cd717c6a3229",
        ),
        KnownDataset(
            "ml-1m",
            f"{_GROUPLENS}/movielens/ml-1m.zip",
            ReadOptions(member="ml-1m/ratings.dat"),
            sha256="a6898adb50b9ca05aa231689da44c217cb524e7ebd39d264c56e2832f2c54e20",
        ),
        KnownDataset(
            "ml-10m",
            f"{_GROUPLENS}/movielens/ml-10m.zip",
            ReadOptions(member="ml-10M100K/ratings.dat"),
            sha256="813c411ccb6122564edfe752e7f80c4dcc5aa25fa94c93622f6877a7ba252862",
        ),
        KnownDataset(
            "ml-latest-small",
            f"{_GROUPLENS}/movielens/ml-latest-small.zip",
            ReadOptions(member="ml-latest-small/ratings.csv"),
        ),
        KnownDataset(
            "gowalla",
            "https://raw.githubusercontent.com/gusye1234/LightGCN-PyTorch/"
            "master/data/gowalla/train.txt",
            ReadOptions(layout="adjacency"),
            rows=810_128,
            test=("test.txt", 217_242),
        ),
        KnownDataset(
            "lastfm",
            f"{_GROUPLENS}/hetrec2011/hetrec2011-lastfm-2k.zip",
            ReadOptions(member="user_artists.dat", columns=Columns(rating=None)),
            rows=92_834,
            names_member="artists.dat",
        ),
        KnownDataset(
            "online-retail",
            "https://archive.ics.uci.edu/static/public/352/online+retail.zip",
            ReadOptions(
                member="Online Retail.xlsx",
                columns=Columns(
                    user="CustomerID", item="StockCode", rating=None, time="InvoiceDate"
                ),
                incomplete="drop",
                items=Items(name="Description"),
            ),
            rows=406_829,
        ),
    )
}
