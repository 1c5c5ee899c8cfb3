"""`kpn serve` on loopback, under the load tool wrk."""

import contextlib
import json
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
import yaml

from benchmarks.bench import ROOT, Bench, Row
from kpn_cli import api
from kpn_cli.config.builtin import builtin_text
from reproduction.copies import entry

_CONNECTIONS, _SECONDS = 32, 10


class Load(NamedTuple):
    requests: float
    seconds: float
    p99: float
    lost: float

    @property
    def rate(self) -> float:
        return self.requests / self.seconds


def wrk(address: str, bodies: Path, rate: float = np.inf, seconds: int = _SECONDS) -> Load:
    """At about that `rate`, or as fast as the server answers."""
    if not shutil.which("wrk"):
        raise SystemExit("This benchmark needs wrk, which Debian and Homebrew have.")
    options = f"-t1 -c{_CONNECTIONS} -d{seconds}s".split()
    script, pause = Path(__file__).with_suffix(".lua"), 1000 * _CONNECTIONS / rate
    words = ["wrk", *options, "-s", script, address, "--", bodies, str(pause)]
    return Load(*map(float, subprocess.check_output(words, text=True).splitlines()[-1].split()))


@contextlib.contextmanager
def server(model: Path) -> Iterator[tuple[str, Any]]:
    words = [sys.executable, "-m", "benchmarks.constant", "serve", model, "--port", "0"]
    with subprocess.Popen(words, cwd=ROOT, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process.stderr.readline().split()[-1], process
        finally:
            process.terminate()


def picked(bench: Bench, name: str, **keys: Any) -> tuple[Path, Path]:
    """The file of `diversify`'s default pick, and 1,000 baskets of 20, drawn by popularity."""
    run, path, bodies = (bench.scratch / f"{name}{end}" for end in ("", ".kpn", ".jsonl"))
    if not path.exists():
        config = yaml.safe_load(builtin_text("diversify")) | keys
        api.run(config | {"datasets": [entry(name, bench.data)]}, out=run)
        api.fit(run).save(path)
    catalog, rng = api.load(path).train.catalog, np.random.default_rng(0)
    shares = catalog.popularity / catalog.popularity.sum()
    baskets = (rng.choice(catalog.ids, 20, False, shares).tolist() for _ in range(1000))
    bodies.write_text("".join(json.dumps({"basket": one}) + "\n" for one in baskets))
    return path, bodies


def http(bench: Bench) -> Iterator[Row]:
    for name, task in (("online-retail", "basket"), ("gowalla", "new")):
        path, bodies = picked(bench, name, task=task)
        with server(path) as (address, _):
            constant = wrk(f"{address}/constant", bodies)
            peak = wrk(f"{address}/recommend", bodies)
            half = wrk(f"{address}/recommend", bodies, peak.rate / 2)
        job, ratio = f"{name}, {api.load(path).setting.method}", peak.rate / constant.rate
        rates = f"{peak.rate:,.0f} a second", f"a constant: {constant.rate:,.0f}"
        yield Row(job, *rates, f"{ratio:.2f}x", "0.5x", ratio >= 0.5 and not peak.lost)
        job = f"the 99th percentile at {half.rate:,.0f} a second"
        yield Row(job, f"{half.p99:.1f} ms", target="10 ms", met=half.p99 < 10 and not half.lost)


def reloads(bench: Bench) -> Iterator[Row]:
    """A million requests, and a reload for each 10,000."""
    path, bodies = picked(bench, "online-retail", task="basket")
    loads = []
    with server(path) as (address, process), ThreadPoolExecutor(1) as pool:

        def megabytes() -> float:
            time.sleep(2)
            return psutil.Process(process.pid).memory_info().rss / 1e6

        seconds = round(1e4 / wrk(f"{address}/recommend", bodies).rate) + 1
        before = megabytes()
        while len(loads) < 100 or sum(one.requests for one in loads) < 1e6:
            load = pool.submit(wrk, f"{address}/recommend", bodies, seconds=seconds)
            Path(shutil.copy(path, path.with_suffix(".new"))).replace(path)
            assert process.stderr.readline().startswith("Reloaded")
            loads.append(load.result())
        after = megabytes()
    requests, _, _, lost = np.sum(loads, axis=0)
    job = f"{requests:,.0f} requests with {len(loads)} reloads"
    memory = f"{after:,.0f} MB", f"at the start: {before:,.0f} MB"
    yield Row(job, *memory, f"{lost:.0f} lost", "none; 1.05x", not lost and after < 1.05 * before)
