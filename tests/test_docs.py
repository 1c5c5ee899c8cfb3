"""The guide runs as it is printed, and the reference leaves nothing out."""

import ast
import contextlib
import inspect
import json
import os
import pkgutil
import random
import re
import shlex
import subprocess
import sys
from datetime import date, timedelta
from pathlib import Path

import pytest
import yaml
from running import PROJECT, finished, metric_values, records, serving, synthetic_rows, write_rows

from kpn_cli import api
from kpn_cli.cli import main
from kpn_cli.config.builtin import builtin_names
from kpn_cli.config.distributions import DISTRIBUTIONS
from kpn_cli.config.experiment import Choice, Config
from kpn_cli.config.methods import ALGORITHMS, model_class
from kpn_cli.config.splits import SplitSpec
from kpn_cli.metrics.registry import METRICS
from kpn_cli.server import messages

BLOCK = re.compile(r"(?:as `(\S+)`:\n\n)?^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def page(name):
    return (PROJECT / "docs" / name).read_text("utf-8")


def write_guide_data(header):
    """A log with orders of several items, guests, returns and repeats."""
    rng, log = random.Random(0), []
    for row, (user, item, *_) in enumerate(synthetic_rows(ratings=4000)):
        customer, product = f"c-{user[1:]}", f"sku-{item[1:]}"
        day = date(2024, 1, 1) + timedelta(
            random.Random(f"{user} {int(item[1:]) % 7}").randrange(100)
        )
        quantity = int(rng.paretovariate(1))
        again = {0: ("", 1), 1: (customer, -quantity), 2: (customer, 2)}.get(row % 10)
        for later, (who, amount) in enumerate(filter(None, [(customer, quantity), again])):
            when = day + timedelta(14 * later)
            invoice = f"A{user}{when:%j}{'G' * (not who)}"
            log.append((invoice, who, product, f"Thing {item}", amount, when))
    log = [row for row in log if row[-1] < date(2024, 4, 10)]
    write_rows("orders.csv", log, header.split(","))
    return {(customer, product) for _, customer, product, *_ in log}


@pytest.fixture
def stack():
    with contextlib.ExitStack() as opened:
        yield opened


def test_the_guide_to_your_own_data(kpn, stack):
    blocks, printed, served = BLOCK.findall(page("own-data.md")), {}, []
    shown = [text for _, language, text in blocks if language == "text"]
    bought = write_guide_data(shown[0].splitlines()[0])
    for file, language, text in blocks:
        if file:
            Path(file).write_text(text)
        for line in text.splitlines() if language == "sh" else ():
            program, *arguments = shlex.split(line)
            if arguments[0] == "serve":
                port = stack.enter_context(serving(*arguments[1:])).address.rpartition(":")[2]
            elif program == "curl":
                words = [word.replace(":8000/", f":{port}/") for word in arguments]
                served.append(json.loads(finished(["curl", "--noproxy", "*", *words]).stdout))
            elif program == "kpn":
                printed[line] = kpn(*arguments).stdout
            elif program == "python":
                one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
                printed[line] = finished([sys.executable, *arguments], env=one_thread).stdout
            else:
                subprocess.run(line, shell=True, check=True)

    entry = "datasets:" + printed["kpn inspect orders.csv"].partition("\ndatasets:")[2]
    assert yaml.safe_load(entry).items() <= yaml.safe_load(Path("shop.yaml").read_text()).items()
    for job, task in {"emails": "new", "again": "next", "cart": "basket"}.items():
        assert "over 4 windows" in printed[f"kpn run shop.yaml --task {task} --out results/{job}"]
        assert Path("results", job, "figures/orders/backtest.svg").exists()
        assert api.load(f"{job}.kpn").task == task
    emails, again = (
        {(row["user"], row["item"]) for row in records(Path(f"{job}.csv"))}
        for job in ("emails", "again")
    )
    assert len(emails) == 200 * 10
    assert not emails & bought and "sku-77" not in {item for _, item in emails}
    assert len(again) > 200 * 4 and again <= bought
    basket = records(Path("basket.csv"))
    assert [row["name"] for row in basket] == [f"Thing i{row['item'][4:]}" for row in basket]
    from_python = ast.literal_eval(printed["python explore.py"].splitlines()[-2])
    assert from_python == [(row["item"], float(row["score"])) for row in basket]
    of_customer, of_basket = (answer["items"] for answer in served)
    assert (
        {one["item"] for one in of_customer} >= {i for user, i in again if user == "c-104"} > set()
    )
    assert [(one["item"], one["score"]) for one in of_basket] == from_python
    assert all(one.get("because") or one.get("neighbors") for one in of_basket)
    similar = records(Path("similar.csv"))
    assert "sku-77" in {row["of"] for row in similar} - {row["item"] for row in similar}
    new = records(Path("new.csv"))
    assert [row["user"] for row in new] == ["c-900"] * 5 + ["c-901"] * 5
    assert {row["item"] for row in new} <= {*Path("in-stock.txt").read_text().split()}

    versus = metric_values("results/versus")
    last_week = [
        row
        for row in records(Path("results/emails/tables/orders/windows.csv"))
        if row["window"] == "4" and row["method"].startswith("EASE") and row["metric"] != "overlap"
    ]
    assert len(last_week) >= 10
    for row in last_week:
        value = versus["orders", "0", row["method"], "", "10", row["metric"]]
        assert float(value or "nan") == pytest.approx(float(row["value"] or "nan"), nan_ok=True)
    test = records(Path("split/orders/seed-0/window-4/test.csv"))
    test = {(row["user"], row["item"]) for row in test}
    hits = sum((row["user"], row["item"]) in test for row in records(Path("als.csv")))
    precision = float(versus["orders", "0", "ALS", "", "10", "precision"])
    assert hits > 0
    assert precision == pytest.approx(hits / 10 / len({user for user, _ in test}))


def test_the_reference_names_every_command_option_key_and_argument():
    names = [*main.commands, *builtin_names(), *METRICS, *DISTRIBUTIONS, *ALGORITHMS]
    for command in ("run", "fit", "recommend", "similar", "export"):
        options = (one.opts[0] for one in main.commands[command].params)
        names += [option for option in options if option.startswith("-")]
    for section in (
        Config,
        SplitSpec,
        Choice,
        *(model_class(name).Parameters for name in ALGORITHMS),
    ):
        names += [field.alias or name for name, field in section.model_fields.items()]
    for distribution in DISTRIBUTIONS.values():
        names += distribution.parameters
    members = {name: one for name, one in vars(api.FittedModel).items() if name[0] != "_"}
    for of_commands in [
        "limits",
        "table",
        "similar_table",
        "explainer",
        "listed",
        "nearest",
        "why_no_lists",
    ]:
        del members[of_commands]
    names += members
    for function in (
        api.run,
        api.recommend,
        api.fit,
        api.load,
        *filter(callable, members.values()),
    ):
        names += inspect.signature(function).parameters
    code = " ".join(re.findall(r"`([^`]+)`", BLOCK.sub("", page("reference.md"))))
    assert set(names) - set(re.findall(r"[\w-]+", code)) == {"parameters", "variant_of", "self"}


def test_the_readme_goes_from_a_file_to_an_endpoint_in_three_commands(kpn):
    write_rows("ratings.csv", synthetic_rows(users=60, items=40, ratings=600))
    lines = BLOCK.search(page("../README.md"))[3].splitlines()
    run, fit, serve = (shlex.split(line, comments=True)[1:] for line in lines)
    kpn(*run)
    kpn(*fit)
    with serving(*serve[1:]) as server:
        assert server.ask(user="u1")["items"][0]["source"] == "model"


def test_the_servers_page_names_every_key_and_limit():
    text = page("server.md")
    shapes = messages.Question, messages.Answer, messages.Entry, messages.Health
    names = {name for shape in shapes for name in shape.model_fields}
    assert names <= set(re.findall(r'[`"](\w+)[`"]', text))
    for limit in (messages.MOST_BYTES, messages.LARGEST_BASKET, messages.LONGEST_LIST):
        assert f"| {limit:,} " in text


def test_the_table_of_the_papers_parts_names_what_exists():
    rows = re.findall(r"^\| .+ \| `(\S+)\.py` \| (.+) \|$", page("architecture.md"), re.MULTILINE)
    assert len(rows) > 10
    for file, names in rows:
        for name in re.findall(r"`(\S+?)`", names):
            assert pkgutil.resolve_name(f"kpn_cli.{file.replace('/', '.')}:{name}")


def test_the_files_that_the_architecture_names_exist():
    text, package = BLOCK.sub("", page("architecture.md")), PROJECT / "kpn_cli"
    examples = re.findall(r"as `(\S+)`:", page("architecture.md"))
    paths = set(re.findall(r"`([\w/]+(?:\.py|/))`", text)) - set(examples)
    assert len(paths) > 30
    found = {path for path in paths if any(package.rglob(path)) or (PROJECT / path).exists()}
    assert paths == found


def test_the_worked_example_of_the_protocol(kpn):
    (file, _, table), (_, _, command) = BLOCK.findall(page("protocol.md"))[:2]
    Path(file).write_text(table)
    rows = [line.split(",") for line in kpn(*shlex.split(command)[1:]).stdout.splitlines()[1:]]
    scores = {item: float(score) for _, _, item, score in rows}
    assert scores == pytest.approx({"pot": 3 / 6**0.5, "jam": 1 / 6**0.5})


@pytest.mark.parametrize(
    "name", ["../CHANGELOG.md", *sorted(file.name for file in (PROJECT / "docs").glob("*.md"))]
)
def test_links_lead_somewhere(name):
    source = PROJECT / "docs" / name
    for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page(name)):
        file = source.parent / target if target else source
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
            assert anchor in anchors, target
