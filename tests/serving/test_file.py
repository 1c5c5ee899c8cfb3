"""The model's file: written whole, and refused unless it is as it was written."""

import errno
import hashlib
import io
import json
import os
from pathlib import Path

import numpy as np
import pytest
from running import write_config, write_plugin, write_rows

from kpn_cli import api, plugins
from kpn_cli.config.distributions import DISTRIBUTIONS
from kpn_cli.config.methods import ALGORITHMS

START = b"kpn model 2\n"
ROWS = [("a", "x"), ("a", "y"), ("b", "x"), ("b", "z"), ("c", "y")]
ROWS = [(*pair, 1 + at, 1_600_000_000 + at) for at, pair in enumerate(ROWS)]
FIT = ["fit", "small.yaml", "--method", "m", "--out", "model"]


@pytest.fixture
def saved(kpn):
    write_rows("shop.csv", ROWS)
    keys = {"select": "nearest", "orientation": "item", "balance": 1, "half_life": "1d"}
    write_config(methods={"m": keys}, k=2)
    kpn(*FIT)
    return Path("model").read_bytes()


def refusal(content):
    Path("other").write_bytes(content)
    with pytest.raises(api.KpnError) as error:
        api.load("other", jobs=1)
    return str(error.value)


def unpacked(content):
    """By the layout that the reference gives."""
    file = io.BytesIO(content[len(START) + 40 :])
    description = json.loads(np.load(file).tobytes())
    return description | {name: np.load(file) for name in description["arrays"]}


def packed(parts):
    file, arrays = io.BytesIO(), [parts.pop(name) for name in parts["arrays"]]
    for array in (np.frombuffer(json.dumps(parts).encode(), np.uint8), *arrays):
        np.save(file, array)
    content = file.getvalue()
    return START + len(content).to_bytes(8, "little") + hashlib.sha256(content).digest() + content


def test_the_layout_is_the_documented_one_and_has_no_path(saved):
    assert packed(unpacked(saved)) == saved
    assert b"shop.csv" not in saved


def test_any_changed_byte_and_any_cut_is_refused(kpn, saved):
    for at in range(len(saved)):
        message = refusal(saved[:at] + bytes([saved[at] ^ 1]) + saved[at + 1 :])
        assert "checksum is wrong" in message or at < len(START) + 8
    for size in [*range(60), *range(60, len(saved), 97), len(saved) - 1]:
        assert "truncated" in refusal(saved[:size])
    assert "damaged" in refusal(saved + b"\n")
    for content, cause in ((b"K" + saved[1:], "damaged"), (saved[:5], "truncated")):
        Path("other").write_bytes(content)
        assert cause in kpn("recommend", "other", "-l", 1, fails=True).stderr


def test_a_newer_format(saved):
    assert "has format 3, from a newer kpn" in refusal(saved.replace(START, b"kpn model 3\n"))


@pytest.mark.parametrize(
    ("part", "change"),
    [
        ("ratings.columns", lambda a: a + 1),
        ("ratings.columns", lambda a: a * 0),
        ("ratings.columns", lambda a: 2 - a),
        ("ratings.columns", lambda a: a.astype(np.int64)),
        ("ratings.starts", lambda a: a[::-1].copy()),
        ("ratings.values", lambda a: a[:-1]),
        ("ratings.values", lambda a: a * np.nan),
        ("ratings.values", lambda a: a.astype(object)),
        ("dropped.starts", lambda a: a[:-1]),
        ("item_ties", lambda a: a * 0),
        ("times", lambda a: a[:-1]),
        ("times", lambda a: a.astype(float)),
        ("learned.neighbors 0.columns", lambda a: a + 3),
        ("learned.balance.prices", lambda a: a[:-1]),
        ("learned.balance.chosen", lambda a: a.astype(np.int64)),
        ("arrays", lambda names: names[:3]),
        ("item_ids", lambda ids: ids[:-1]),
        ("item_ids", lambda ids: [1, 2, 3]),
        ("user_ids", lambda ids: [ids[0]] * 3),
        ("item_names", lambda _: [1, 2, 3]),
        ("k", lambda k: -1),
        ("seed", lambda _: None),
        ("dataset", lambda keys: keys | {"transform": "root"}),
        ("parameters", lambda keys: keys | {"balance": -1}),
        ("parameters", lambda _: {"lists": "shop.csv"}),
    ],
)
def test_wrong_content_under_a_right_checksum(saved, part, change):
    parts = unpacked(saved)
    parts[part] = change(parts[part])
    parts = {k: v for k, v in parts.items() if k in parts["arrays"] or not hasattr(v, "dtype")}
    assert "is not as kpn writes a model" in refusal(packed(parts))


def test_a_failed_write_leaves_the_old_file(kpn, saved, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("model").chmod(0o600)
    with monkeypatch.context() as patched:
        patched.setattr(os, "fsync", full)
        assert "No space left" in kpn(*FIT, "--k", 1, fails=True).stderr
    assert Path("model").read_bytes() == saved
    assert sorted(file.name for file in Path().iterdir()) == ["model", "shop.csv", "small.yaml"]
    with Path("model").open("rb") as reader:
        kpn(*FIT, "--k", 1)
        assert reader.read() == saved != Path("model").read_bytes()
    assert Path("model").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("name", "keys"),
    [("together", {"algorithm": "together"}), ("zipf", {"select": "zipf", "exponent": 1})],
)
def test_a_plug_in_must_be_loaded_and_unchanged(kpn, name, keys):
    write_rows("shop.csv", ROWS)
    write_config(methods={"m": keys}, k=2)
    file, command = write_plugin(f"{name}.py"), ["recommend", "model", "-l", 2]
    kpn(*FIT, "--plugin", file)
    expected = kpn(*command).stdout
    for registry in (ALGORITHMS, DISTRIBUTIONS, plugins._source_hashes):
        registry.pop(name, None)
    assert f"'{name}' is not loaded" in kpn(*command, fails=True).stderr
    assert kpn(*command, "--plugin", file).stdout == expected
    file.write_text(f"{file.read_text()}# edited\n")
    assert "has changed since the fit" in kpn(*command, "--plugin", file, fails=True).stderr
