"""What every benchmark uses: its inputs, and timing a whole command."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from kpn_cli.data.ratings import Ratings
from kpn_cli.data.synthetic import synthetic_ratings
from kpn_cli.data.writing import named, write_csv

ROOT = Path(__file__).resolve().parents[1]
PEERS = ROOT / ".venv-peers/bin/python", ROOT / "benchmarks/peers.py"
KPN = Path(sys.executable).with_name("kpn")
SEVEN_K = [20, 30, 40, 50, 60, 70, 80]
NEAREST = {"k-NN": {"select": "nearest"}}
NEAREST_AND_E = NEAREST | {"E": {"select": "empirical"}}

# Python caches bytecode unless told not to, and so should both sides here.
_ENVIRONMENT = {key: os.environ[key] for key in os.environ if key != "PYTHONDONTWRITEBYTECODE"}

# A process inherits its parent's peak memory, so a small one in between starts each command.
_MEASURE = """
import os, subprocess, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)
print(time.perf_counter() - started, usage.ru_maxrss)
sys.exit(status != 0)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float = 0
    output: str = ""

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s" + (f", {self.megabytes:,.0f} MB" if self.megabytes else "")


class Row(NamedTuple):
    job: str
    kpn: Any
    beside: Any = ""
    result: str = ""
    target: str = ""
    met: bool | None = None


def command(*arguments: Any) -> Cost:
    words = [sys.executable, "-S", "-c", _MEASURE, *map(str, arguments)]
    finished = subprocess.run(words, capture_output=True, text=True, env=_ENVIRONMENT)
    if finished.returncode:
        raise SystemExit(f"{' '.join(words[4:])} failed:\n{finished.stderr}")
    *output, last = finished.stdout.splitlines()
    seconds, peak = map(float, last.split())
    return Cost(seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e6, "\n".join(output))


def timed(job: Callable[[], Any]) -> Cost:
    started = time.perf_counter()
    job()
    return Cost(time.perf_counter() - started)


def side_by_side(rounds: int, *jobs: Callable[[], Cost]) -> list[Cost]:
    """The jobs take turns. Each gets its median time and its highest peak."""
    costs = zip(*([job() for job in jobs] for _ in range(rounds)), strict=True)
    return [
        Cost(statistics.median(c.seconds for c in own), max(c.megabytes for c in own))
        for own in costs
    ]


def _write(ratings: Ratings, path: Path) -> None:
    columns = {
        "user": named(ratings.users, ratings.user_ids),
        "item": named(ratings.items, ratings.item_ids),
        "rating": ratings.values,
        "timestamp": ratings.times.astype("M8[s]").astype("int64"),
    }
    with path.open("wb") as file:
        write_csv(columns, file)


@dataclass
class Bench:
    """`scratch` holds generated inputs and runs; `data` the real rating files, if they exist."""

    scratch: Path
    data: Path

    def synthetic(self, users: int, items: int, ratings: int) -> Path:
        path = self.scratch / f"synthetic-{users}-{items}-{ratings}.csv"
        if not path.exists():
            _write(synthetic_ratings(users, items, ratings, seed=1), path)
        return path

    def real(self, name: str, *shape: int) -> Path:
        """A real file or, without it, synthetic ratings of its shape."""
        if (self.data / name).exists():
            return self.data / name
        print(f"No {self.data / name}: synthetic ratings stand in for it.", file=sys.stderr)
        return self.synthetic(*shape)

    @cached_property
    def hetrec(self) -> Path:
        return self.real("hetrec-shaped.csv.gz", 2113, 10_109, 855_598)

    @cached_property
    def small(self) -> Path:
        return self.real("ml-latest-small/ratings.csv", 610, 9724, 100_836)

    @cached_property
    def gowalla(self) -> Path:
        return self.real("gowalla/train.csv.gz", 29_858, 40_981, 810_128)

    def config(self, **keys: Any) -> Path:
        defaults = {"datasets": ["synthetic"], "k": SEVEN_K, "list_lengths": [10, 100]}
        descriptor, name = tempfile.mkstemp(".yaml", dir=self.scratch)
        with os.fdopen(descriptor, "w") as file:
            yaml.safe_dump(defaults | keys, file, sort_keys=False)
        return Path(name)

    @property
    def out(self) -> Path:
        return self.scratch / "run"

    def run(self, config: Any, data: Path, jobs: int = 2) -> Cost:
        """`kpn run` into a new folder, which stays until the next."""
        shutil.rmtree(self.out, ignore_errors=True)
        return command(KPN, "run", config, "--data", data, "--out", self.out, "--jobs", jobs)

    def warm_up(self) -> None:
        """Fills the kernel cache."""
        for config in ("literal", "quick", "diversify"):
            self.run(config, self.synthetic(200, 300, 8000))

    def training_file(self) -> Path:
        """The training part of the last run, so that a peer works on the same ratings."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        command(KPN, "export", self.out, "splits", "--out", folder)
        return next(folder.glob("*/*/train.csv"))


def similaripy(train: Path, ks: Sequence[int]) -> Cost:
    """Its time for the lists alone."""
    return Cost(float(command(*PEERS, "similaripy", train, *ks).output))
