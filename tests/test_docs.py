"""The guide runs as it is printed, and the reference leaves nothing out."""

import inspect
import os
import pkgutil
import re
import shlex
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest
from running import PROJECT, finished, metric_values, records, synthetic_rows, write_rows

from kpn_cli import api
from kpn_cli.cli import main
from kpn_cli.config.builtin import builtin_names
from kpn_cli.config.distributions import DISTRIBUTIONS
from kpn_cli.config.experiment import Config
from kpn_cli.config.methods import ALGORITHMS, model_class
from kpn_cli.config.splits import SplitSpec
from kpn_cli.metrics.registry import METRICS

BLOCK = re.compile(r"(?:as `(\S+)`:\n\n)?^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def page(name):
    return (PROJECT / "docs" / name).read_text("utf-8")


def test_the_guide_to_your_own_data(kpn):
    blocks = BLOCK.findall(page("own-data.md"))
    rows = [
        (f"c-{user[1:]}", f"sku-{item[1:]}", rating, datetime.fromtimestamp(time, UTC).date())
        for user, item, rating, time in synthetic_rows(ratings=4000)
    ]
    write_rows("ratings.csv", rows, blocks[0][2].splitlines()[0].split(","))
    for file, language, text in blocks[1:]:
        if language != "sh":
            Path(file).write_text(text)
            continue
        for line in text.replace("\\\n", "").splitlines():
            program, *arguments = shlex.split(line)
            if program == "kpn":
                kpn(*arguments)
            elif program == "python":
                one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
                finished([sys.executable, *arguments], env=one_thread)
            else:
                subprocess.run(line, shell=True, check=True)

    assert Path("results/quick/report.html").exists()
    assert Path("results/quick/tables/ratings/settings.csv").exists()
    lists = records(Path("lists.csv"))
    assert len(lists) == 200 * 10
    assert "sku-77" not in {row["item"] for row in lists}

    shop, versus = metric_values("results/shop"), metric_values("results/versus")
    own = {key: value for key, value in shop.items() if key[2] != "popular"}
    assert len(own) == 2 * 2 * 11
    assert own.items() <= versus.items()
    test = {(row["user"], row["item"]) for row in records(Path("split/shop/seed-0/test.csv"))}
    hits = sum((row["user"], row["item"]) in test for row in records(Path("als.csv")))
    precision = float(versus["shop", "0", "ALS", "20", "10", "precision"])
    assert hits > 0
    assert precision == pytest.approx(hits / 10 / len({user for user, _ in test}))


def test_the_reference_names_every_command_option_key_and_argument():
    names = [*main.commands, *builtin_names(), *METRICS, *DISTRIBUTIONS, *ALGORITHMS]
    for command in ("run", "recommend", "export"):
        options = (one.opts[0] for one in main.commands[command].params)
        names += [option for option in options if option.startswith("-")]
    for section in (Config, SplitSpec, *(model_class(name).Parameters for name in ALGORITHMS)):
        names += [field.alias or name for name, field in section.model_fields.items()]
    for distribution in DISTRIBUTIONS.values():
        names += distribution.parameters
    for function in (api.run, api.recommend):
        names += inspect.signature(function).parameters
    words = set(" ".join(re.findall(r"`([^`]+)`", BLOCK.sub("", page("reference.md")))).split())
    assert set(names) - words == {"parameters", "variant_of"}


def test_the_table_of_the_papers_parts_names_what_exists():
    rows = re.findall(r"^\| .+ \| `(\S+)\.py` \| (.+) \|$", page("architecture.md"), re.MULTILINE)
    assert len(rows) > 10
    for file, names in rows:
        for name in re.findall(r"`(\S+?)`", names):
            assert pkgutil.resolve_name(f"kpn_cli.{file.replace('/', '.')}:{name}")


@pytest.mark.parametrize("name", ["reference.md", "own-data.md", "architecture.md", "protocol.md"])
def test_links_lead_somewhere(name):
    links = re.findall(r"\]\(([\w.-]*)(?:#([\w-]+))?\)", page(name))
    assert links
    for target, anchor in links:
        headings = re.findall(r"^#+ (.*)", page(target or name), re.MULTILINE)
        anchors = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
        assert anchor in ["", *anchors], target
