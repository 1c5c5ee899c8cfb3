"""Small inputs for the commands, and ways to run them as processes."""

import contextlib
import csv
import io
import json
import os
import re
import shutil
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

import pytest
import yaml

from kpn_cli.data.synthetic import synthetic_ratings

PROJECT = Path(__file__).resolve().parents[1]
KPN = [sys.executable, "-m", "kpn_cli"]

METHODS = {
    "k-NN": {"select": "nearest"},
    "E": {"select": "empirical"},
    "Exp": {"select": "exponential", "rate": "2/k"},
}
# A method for each path through the engine.
ALL_KINDS = METHODS | {
    "U": {"select": "uniform", "neighborhood": "per_prediction", "combiner": "mean_centered"},
    "W": {"select": "weibull", "shape": 0.5, "scale": "n/20", "neighborhood": "per_prediction"},
    "item": {"select": "normal", "mean": 0, "sd": "n/10", "orientation": "item"},
    "popular": {"select": "popular"},
    "random": {"select": "random"},
}


def synthetic_rows(users=200, items=120, ratings=2400, seed=1):
    """Rows of user, item, rating and time. 200 users make four blocks."""
    made = synthetic_ratings(users, items, ratings, seed)
    seconds = made.times.astype("M8[s]").astype(int)
    columns = (made.users, made.items, made.values.astype(int), seconds)
    return [(f"u{u}", f"i{i}", r, t) for u, i, r, t in zip(*map(list, columns), strict=True)]


def write_rows(path, rows, header=("user", "item", "rating", "time")):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header[: len(rows[0])], *rows])


def config_keys(**keys):
    usual = {
        "datasets": [{"name": "shop", "path": "shop.csv"}],
        "k": [3, 8],
        "list_lengths": [2, 5],
        "methods": METHODS,
    }
    return usual | keys


def write_config(path="small.yaml", **keys):
    Path(path).write_text(yaml.safe_dump(config_keys(**keys), sort_keys=False), "utf-8")
    return path


def write_plugin(name, folder=Path()):
    """Saves an example of docs/architecture.md under the name that the page gives it."""
    page = (PROJECT / "docs/architecture.md").read_text("utf-8")
    (folder / name).write_text(re.search(rf"as `{name}`:\n\n```python\n(.*?)```", page, re.S)[1])
    return folder / name


def records(source):
    """The rows of a CSV file, or of CSV text, as dicts."""
    text = source.read_text("utf-8") if isinstance(source, Path) else source
    return list(csv.DictReader(io.StringIO(text)))


def metric_bytes(folder):
    return Path(folder, "metrics.csv").read_bytes()


def metric_values(folder):
    """By (dataset, seed, method, k, l, metric), all as text."""
    rows = [list(row.values()) for row in records(Path(folder, "metrics.csv"))]
    return {tuple(row[:-1]): row[-1] for row in rows}


def contents(folder):
    files = (file for file in Path(folder).rglob("*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def finished(command, fails=False, **keys):
    """Runs a process to its end. A traceback fails the test."""
    keys = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | keys
    result = subprocess.run(list(map(str, command)), text=True, timeout=600, **keys)
    assert "Traceback" not in result.stderr, result.stderr
    assert (result.returncode != 0) == fails, result.stderr
    return result


@contextlib.contextmanager
def started(command, **keys):
    """A process that does not outlive the test."""
    keys = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | keys
    with subprocess.Popen(list(map(str, command)), text=True, **keys) as process:
        try:
            yield process
        finally:
            process.kill()


def program(name):
    path = shutil.which(name)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {name}")
    return path


@contextlib.contextmanager
def serving(*arguments, **keys):
    """`kpn serve` on a free port of the loopback address."""
    with started([*KPN, "serve", *arguments, "--port", 0], **keys) as process:
        line = process.stderr.readline()
        assert line.startswith("Serving"), line + process.stderr.read()
        yield Server(process, line.split()[-1])


class Server(NamedTuple):
    process: subprocess.Popen
    address: str

    def connection(self):
        return contextlib.closing(HTTPConnection(self.address.removeprefix("http://"), timeout=60))

    def request(self, path, body=None, **headers):
        """A body that is no bytes is sent as JSON. The answer has its `json`, if it is that."""
        body = json.dumps(body) if isinstance(body, dict) else body
        with self.connection() as connection:
            connection.request("GET" if body is None else "POST", path, body, headers)
            response = connection.getresponse()
            response.text = response.read().decode()
        if response.headers["content-type"] == "application/json":
            response.json = json.loads(response.text)
        return response

    def ask(self, path="/recommend", **keys):
        is_post = path == "/recommend"
        response = (
            self.request(path, keys) if is_post else self.request(f"{path}?{urlencode(keys)}")
        )
        assert response.status == 200, response.text
        return response.json
