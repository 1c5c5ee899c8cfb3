"""A table enters each stage once, whatever comes of it, and messages are worded only at the end."""

import os
import re
import sys
import threading
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from running import PROJECT

from kpn_cli.cli.wording import worded
from kpn_cli.config.datasets import DatasetSpec
from kpn_cli.data.assigning.layout import assign
from kpn_cli.data.load import dataset_from_frame, load_dataset
from kpn_cli.data.opening.files import open_file
from kpn_cli.data.parsing.rows import parse
from kpn_cli.data.preparing.prepare import prepare
from kpn_cli.errors import KpnError

STAGES = {stage.__code__: stage.__name__ for stage in (open_file, assign, parse, prepare)}
CLEAN = "user,item,rating\na,x,4\nb,x,2\n"
GUESTS_AND_RETURNS = "user,item,qty,title\na,x,2,Tea\n,x,1,Tea\nb,y,-1,Mug\nb,x,1,Tea\n"
# An unknown column, a stray quote, a guest, ambiguous dates and a return.
MANY_DOUBTS = """user;what;qty;date;remark
a1;x1;2;01/02/2024;"fine
b2;y2;1;02/02/2024;so"
;x1;1;03/02/2024;
a1;y2;-1;04/02/2024;
b2;x1;1;04/02/2024;
"""


def entries(function, *arguments, **keys):
    """How often each stage is entered, in their order, and the error if there is one."""
    counts, error = Counter(), None

    def count(frame, event, _):
        if event == "call" and frame.f_code in STAGES:
            counts[STAGES[frame.f_code]] += 1

    sys.setprofile(count)
    try:
        function(*arguments, **keys)
    except KpnError as refusal:
        error = refusal
    finally:
        sys.setprofile(None)
    return [counts[stage] for stage in STAGES.values()], error


def load(path="f.csv"):
    return load_dataset(DatasetSpec.of_file(Path(path)), Path())


def test_a_file_and_a_frame(kpn):
    Path("f.csv").write_text(CLEAN)
    Path("g.csv").write_text(CLEAN)
    assert entries(load) == ([1, 1, 1, 1], None)
    assert entries(load, "?.csv") == ([2, 2, 2, 1], None)
    assert entries(dataset_from_frame, pd.read_csv("f.csv")) == ([0, 1, 1, 1], None)


def test_a_refusal_has_every_doubt_after_one_pass(kpn):
    Path("f.csv").write_text(MANY_DOUBTS)
    counts, error = entries(load)
    assert counts == [1, 1, 1, 0]
    for doubt in ("the item", "a quote", "user is missing", "the day or the month", "0 or less"):
        assert doubt in str(error)
    assert "columns: {item: what, rating: qty}" in str(error)
    assert "--read item=what" in worded(error) and "--read" not in str(error)


@pytest.mark.parametrize("text", [CLEAN, GUESTS_AND_RETURNS])
def test_inspect(kpn, text):
    Path("f.csv").write_text(text)
    assert entries(kpn, "inspect", "f.csv") == ([1, 1, 1, 1], None)


@pytest.mark.parametrize("text", ["who,what\nc,x\n", "user,item,date\nc,x,01/02/2024\n"])
def test_histories(kpn, text):
    Path("f.csv").write_text("who,what\na,x\na,y\nb,x\n")
    read = ["--read", "user=who", "--read", "item=what"]
    kpn("fit", "quick", "--data", "f.csv", *read, "--method", "popular", "--out", "m")
    Path("new.csv").write_text(text)
    counts, _ = entries(kpn, "recommend", "m", "-l", 1, "--histories", "new.csv")
    assert counts == [1, 1, 1, 0]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_gets_an_entry_too(kpn):
    os.mkfifo("pipe")
    writer = threading.Thread(target=Path("pipe").write_text, args=[GUESTS_AND_RETURNS])
    writer.start()
    with pytest.raises(KpnError, match=r"columns: \{rating: qty\}\n  incomplete: drop"):
        load("pipe")
    writer.join()


def test_the_reader_words_no_option_of_a_command():
    for file in (PROJECT / "kpn_cli" / "data").rglob("*.py"):
        assert not re.search(r"--[a-z]", file.read_text("utf-8")), file
