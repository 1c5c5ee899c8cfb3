"""Stored results are checked before they are trusted, and nothing stale stays."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from running import contents, metric_bytes, write_config, write_rows

from kpn_cli.experiment.stored import FILES, StoredSplit

SPLIT = Path("run/splits/shop/seed-0")
RUN = ["run", "small.yaml", "--out", "run"]


@pytest.fixture(autouse=True)
def finished_run(kpn, shop):
    write_config(k=[3], list_lengths=[5], metrics=["ndcg"])
    kpn(*RUN)


def flip_a_bit(file):
    data = bytearray(file.read_bytes())
    data[-40] ^= 1
    file.write_bytes(data)


@pytest.mark.parametrize("name", [*FILES, "checksums.json"])
def test_a_flipped_bit_is_named_by_export_and_mended_by_run(kpn, name):
    expected, lists = metric_bytes("run"), (SPLIT / "lists.npy").read_bytes()
    flip_a_bit(SPLIT / name)
    named = "metrics.csv" if name == "checksums.json" else name
    assert named in kpn("export", "run", "users", "--out", "out", fails=True).stderr
    assert f"{named} is missing or damaged. Computing" in kpn(*RUN).stderr
    assert (metric_bytes("run"), (SPLIT / "lists.npy").read_bytes()) == (expected, lists)


def test_the_report_names_a_damaged_file_and_makes_the_rest(kpn):
    flip_a_bit(SPLIT / "lists.npy")
    messages = kpn("report", "run").stderr
    assert str(SPLIT / "lists.npy") in messages
    assert "Without splits/" in Path("run/report.html").read_text("utf-8")


@pytest.mark.parametrize("key", ["lists", "test_items", "test_starts", "item_ties"])
def test_an_index_out_of_range_is_caught_even_under_a_right_checksum(kpn, key):
    arrays = dict(np.load(SPLIT / "split.npz")) | {"lists": np.load(SPLIT / "lists.npy")}
    arrays[key].flat[3] = 30_000
    np.save(SPLIT / "lists.npy", arrays.pop("lists"))
    np.savez(SPLIT / "split.npz", **arrays)
    StoredSplit(SPLIT).seal()
    message = kpn("export", "run", "users", "--out", "out", fails=True).stderr
    assert ("lists.npy" if key == "lists" else "split.npz") in message


def test_an_altered_metric_is_not_reported(kpn):
    expected = metric_bytes("run")
    Path("run/metrics.csv").write_bytes(expected.replace(b",0.", b",1.", 1))
    assert "metrics.csv is not as kpn wrote it" in kpn("report", "run", fails=True).stderr
    kpn(*RUN)
    assert metric_bytes("run") == expected


@pytest.mark.parametrize("hidden_files", [True, False])
def test_adding_a_seed_leaves_nothing_stale(kpn, hidden_files):
    kpn("report", "run")
    kpn(*RUN)
    assert Path("run/report.html").exists()
    if not hidden_files:
        Path("run/.kpn-files").unlink()
    Path("run/tables/shop/mine.csv").write_text("mine")
    kpn(*RUN, "--seed", 1)
    kpn("run", "small.yaml", "--out", "fresh", "--seed", 0, "--seed", 1)
    assert contents("run/tables") == contents("fresh/tables") | {"shop/mine.csv": b"mine"}
    assert not Path("run/report.html").exists() and not Path("run/figures").exists()


def test_all_that_overwrite_would_remove_is_named(kpn, shop):
    write_rows("other.csv", shop[::2])
    kpn(*RUN, "--data", "other.csv", "--seed", 4, "--seed", 5)
    held = "other, seed 4, 5; shop, seed 0"
    write_config(k=[4])
    assert held in kpn(*RUN, fails=True).stderr
    assert held in kpn(*RUN, "--overwrite", "--dry-run").stdout
    shutil.copytree("run", "broken")
    Path("broken/manifest.json").write_text("{")
    assert held in kpn("run", "small.yaml", "--out", "broken", fails=True).stderr
    assert held in kpn(*RUN, "--overwrite").stderr
