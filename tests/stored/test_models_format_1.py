"""Saved models of format 1 still load, and give the lists that they gave when they were written.

The archive has each model, fitted on synthetic ratings, and expected.json with its answers.
Never write it again: a later format gets an archive of its own.
"""

import json
import tarfile
from pathlib import Path

import pytest

from kpn_cli import api

MODELS = [
    "item-k-NN-balanced",
    "user-k-PN",
    "EASE-among-items",
    "EASE-among-users",
    "RP3beta",
    "iALS",
    "popular-recent",
]


@pytest.mark.parametrize("name", MODELS)
def test_a_saved_model_gives_its_lists(name, tmp_path):
    with tarfile.open(Path(__file__).with_name("models-format-1.tar.xz")) as archive:
        archive.extract(f"{name}.kpn", tmp_path, filter="data")
        expected = json.load(archive.extractfile("expected.json"))[name]
    path = tmp_path / f"{name}.kpn"
    assert path.read_bytes().startswith(b"kpn model 1\n")
    model = api.load(path)
    found = {
        "lists": model.recommend(l=5)[["user", "item", "name", "score"]].to_numpy().tolist(),
        "basket": model.recommend_for({"i1": 4, "i5": 2, "i9": 5}, l=5),
        "similar": model.similar("i1", l=5),
    }
    if model.setting.parameters.half_life:
        # It now passes over what no longer sells, so its former answer may only have lost items.
        former = [row for row in expected["similar"] if model.similar("i1", only=[row[0]])]
        expected["similar"], found["similar"] = former, found["similar"][: len(former)]
    for key, rows in found.items():
        assert [list(row[:-1]) for row in rows] == [row[:-1] for row in expected[key]] != []
        assert [row[-1] for row in rows] == pytest.approx([row[-1] for row in expected[key]])
