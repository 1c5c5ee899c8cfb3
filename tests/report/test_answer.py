"""The answer: what it picks, what it says, and that its commands run."""

import base64
import hashlib
import io
import re
import shlex
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from running import metric_bytes, records, synthetic_rows, write_config, write_rows
from scipy import stats

from kpn_cli import api
from kpn_cli.paper.claims import summary
from kpn_cli.report import best_tables, page
from kpn_cli.report.analysis import analyses
from kpn_cli.report.answer import answer
from kpn_cli.report.comparison import Comparison
from kpn_cli.report.run import load_run
from kpn_cli.report.statistics import holm

NEAREST, KPN, POPULAR = {"select": "nearest"}, {"select": "empirical"}, {"select": "popular"}
SMALL = {"k": [3], "list_lengths": [5], "metrics": ["ndcg", "gini"]}


def columns(table):
    return {column.key: list(column.values) for column in table.columns}


def commands(printed):
    return [shlex.split(line)[1:] for line in printed.splitlines() if "kpn recommend" in line]


def test_methods_are_compared_at_their_best_settings(made_up):
    # By its mean over k, E would be the worst. Random lists are never picked.
    ndcg = [[[0.30, 0.40], [0.01, 0.50], [0.495, 0.46], [0.2, 0.2], [0.9, 0.9]]]
    gini = [[[0.90, 0.95], [0.10, 0.90], [0.700, 0.60], [0.99, 0.99], [0.0, 0.0]]]
    methods = {"base": NEAREST, "E": KPN, "F": KPN, "top": POPULAR, "r": {"select": "random"}}
    c = Comparison(made_up({"ndcg": ndcg, "gini": gini}, methods=methods))
    found = answer(c)
    assert found.headline == (
        "The most accurate pick is E: 25.0% above tuned base. "
        "F has 3.0 times its evenness, with 1.0% less nDCG."
    )
    assert [command for _, command in found.commands] == [
        f"kpn recommend CONFIG --data FILE --method {setting} -l 10"
        for setting in ("E --k 20", "F --k 10")
    ]
    assert columns(found.table)["over popularity"][:3] == pytest.approx([1.5, 1.475, 1])
    assert "Picked on the test part" in found.notes[0] and "`choose: {}`" in found.notes[0]
    assert columns(best_tables.best(c))["k"] == [20, 20, 10, None, None]
    losses, _ = best_tables.losses(c)
    assert columns(losses)["evenness"] == pytest.approx([0.3, 0.3, 0.3, 0.4])


@pytest.mark.parametrize(("ndcg", "beaten"), [(0.19, False), (0.2, False), (0.21, True)])
def test_it_says_first_that_nothing_beats_popularity(made_up, ndcg, beaten):
    values = {"ndcg": [[[ndcg, np.nan], [0.2, 0.2]]]}
    a = made_up(values, methods={"a": NEAREST, "top": POPULAR})
    assert summary(a.run).startswith("Nothing beats popularity") != beaten
    assert ("Less accurate than popularity: a." in summary(a.run)) == (ndcg < 0.2)


def test_the_most_frequent_pick_wins_whatever_its_test_figures(made_up):
    def pick(*ks):
        ndcg = np.broadcast_to([[0.1, 0.2, 0.9]], (len(ks), 1, 3))
        keys = {"tune": {}, "split": {"validation_fraction": 0.1}}
        a = made_up({"ndcg": ndcg}, methods={"a": NEAREST}, **keys)
        a.dataset.present[:, 0] = np.equal.outer(ks, a.dataset.ks)
        return Comparison(a).setting((0, None))

    assert [pick(30, 10, 10), pick(20, 30, 10)] == [("a", 10), ("a", 20)]


def test_a_tuned_method_has_the_scope_and_role_of_its_pick(made_up):
    methods = {"a": {"select": ["nearest", "empirical"]}}
    keys = {"tune": {}, "split": {"validation_fraction": 0.1}}
    a = made_up({"ndcg": [[[0.1]]]}, methods=methods, **keys)
    picked = replace(a.dataset, variants={(0, 0): "a:select=empirical"})
    assert replace(a.run, datasets=[picked]).methods[0].role == "k-PN"


def test_the_terminal_aligns_wide_names_and_states_scopes_and_synthetic_data(made_up):
    values = {"ndcg": [[[0.25], [0.5]]]}
    alike = made_up(values, methods={"近邻": NEAREST, "E": KPN})
    assert "method   k    nDCG\n近邻    10  0.2500\nE       10  0.5000\n" in summary(alike.run)
    mixed = made_up(values, methods={"a": NEAREST | {"neighborhood": "per_prediction"}, "E": KPN})
    mixed.dataset.info["synthetic"] = True
    assert "Scopes differ" in summary(mixed.run) and "Synthetic ratings" in summary(mixed.run)


def test_a_star_is_holms_verdict_on_the_exported_users(kpn, full, tmp_path):
    [c] = map(Comparison, analyses(load_run(full)))
    means = {}
    for number, key in enumerate(c.chosen):
        kpn("export", full, "users", "--method", c.setting(key)[0], "--k", key[1], "--out", number)
        users = pd.concat(map(pd.read_csv, tmp_path.glob(f"{number}/**/*.csv")))
        means[key] = users[users.l == 10].groupby("user").ndcg.mean().dropna()
    p = holm(np.array([stats.ttest_rel(means[one], means[other])[1] for one, other in c.tests]))
    assert [test.p_holm for test in c.tests.values()] == pytest.approx(p)
    _, *grid = best_tables.pair_gains(c).columns
    stars = {
        (c.chosen[row], key) for key, one in zip(c.chosen, grid, strict=True) for row in one.marked
    }
    sure = {pair for pair, value in zip(c.tests, p, strict=True) if value < 0.05}
    assert stars == sure | {pair[::-1] for pair in sure} and 0 < len(sure) < len(p)
    starred = {file.stem for file in full.glob("tables/*/*.tex") if "^{*}" in file.read_text()}
    assert starred - {"answer"} == {"pair_gains"}


def test_each_printed_command_runs_as_it_is(kpn):
    write_rows("my log's.csv", synthetic_rows(), ("who", "what", "stars", "time"))
    write_rows("other.csv", synthetic_rows(seed=2), ("who", "what", "stars", "time"))
    Path("my plugin.py").write_text("")
    methods = {"it's $E": {"algorithm": "ease", "l2": [5, 50], "balance": [0, 1]}}
    # The picks have their figures, though the config asks for other metrics and lengths.
    keys = {"list_lengths": [2], "metrics": ["recall"], "split": {"validation_fraction": 0.2}}
    write_config("a b.yaml", methods=methods, choose={"loss": 0.5, "l": 4}, **keys)
    read = ["--read", "user=who", "--read", "item=what", "--read", "rating=stars"]
    shared = ["--data-dir", "my data", "--plugin", "my plugin.py"]
    first = kpn("run", "a b.yaml", "--data", "my log's.csv", *read, *shared, "--out", "out").stdout
    for command in commands(first):
        assert command[:-4] == ["recommend", "a b.yaml", "--data", "my log's.csv", *read, *shared]
        assert len(records(kpn(*command).stdout)) == 200 * 4
    both = kpn("run", "a b.yaml", "--data", "other.csv", *read, "--out", "out").stdout
    assert len(commands(first)) == 2 and commands(both)[:2] == commands(first)
    assert commands(both)[2][3] == "other.csv" and "--plugin" not in commands(both)[2]
    assert kpn("report", "out").stdout.startswith(both.partition("\nmetrics.csv")[0])
    across = pd.read_csv("out/tables/across_datasets.csv", index_col="method")
    picks = pd.read_csv("out/tables/other/choice.csv", index_col="goal")
    assert across.loc["(most even)", "other: evenness"] == pytest.approx(1 - picks.gini["diverse"])


def test_a_command_names_its_dataset_among_several(kpn, shop):
    write_config(datasets=[{"name": name, "path": "shop.csv"} for name in "ab"], **SMALL)
    found = commands(kpn("run", "small.yaml").stdout)
    assert {tuple(command[2:4]) for command in found} == {("--dataset", "a"), ("--dataset", "b")}
    assert records(kpn(*found[-1]).stdout)


def test_the_page_says_what_was_run(kpn, shop):
    write_config(**SMALL)
    kpn("run", "small.yaml", "--jobs", 1)
    kpn("run", "small.yaml", "--seed", 1)
    kpn("report")
    text = Path("results/small/report.html").read_text()
    assert re.findall(r"<code>(kpn run.*?)<", text) == [
        "kpn run small.yaml",
        "kpn run small.yaml --seed 1",
    ]
    assert f"{hashlib.sha256(Path('shop.csv').read_bytes()).hexdigest()}  shop.csv" in text
    config = re.search(r'download="config.json" href="[^,]*,(.*?)"', text)[1]
    Path("config.json").write_bytes(base64.b64decode(config))
    kpn("run", "config.json", "--out", "again")
    assert metric_bytes("again") == metric_bytes("results/small")


def test_a_run_that_kept_no_command_gets_placeholders(kpn, shop):
    api.run(write_config(**SMALL), out="out")
    assert commands(kpn("report", "out").stdout)[0][1:4] == ["CONFIG", "--data", "FILE"]
    Path("out/commands.json").write_text('{"shop": {"runs": 1}}')
    assert "Fill in" in kpn("report", "out").stdout


def test_users_and_items_follow_from_the_exports_and_name_no_user(kpn):
    rows = [
        (f"person-{user}", item, rating, f"<b>{item}") for user, item, rating, _ in synthetic_rows()
    ]
    write_rows("shop.csv", rows, ("user", "item", "rating", "title"))
    dataset = {"name": "shop", "path": "shop.csv", "items": {"name": "title"}}
    metrics = ["ndcg", "gini", "tail_share", "ndcg_light", "ndcg_heavy"]
    write_config(datasets=[dataset], methods={"a": NEAREST}, **SMALL | {"metrics": metrics})
    kpn("run", "small.yaml", "--out", "out")
    kpn("report", "out")
    kpn("export", "out", "lists", "--out", "lists")
    best, spread, activity, examples = (
        pd.read_csv(f"out/tables/shop/{name}.csv")
        for name in ("best", "spread", "activity", "examples")
    )
    assert spread["other 80%"][0] == pytest.approx(best.tail_share[0])
    assert list(spread.sum(axis=1, numeric_only=True)) == pytest.approx([1] * 4)
    assert [activity.light[0], activity.heavy[0]] == pytest.approx(
        [best.ndcg_light[0], best.ndcg_heavy[0]]
    )
    lists = pd.read_csv(next(Path("lists").rglob("*.csv"))).query("rank <= 5")
    shown = examples["most accurate"].str.extract(r"<b>(\w+) \(#")[0]
    assert {tuple(shown[at : at + 5]) for at in (0, 5, 10)} <= set(
        lists.groupby("user").item.agg(tuple)
    )
    text = Path("out/report.html").read_text()
    assert "&lt;b&gt;i" in text and "person-" not in text


def test_a_large_grid_gives_a_page_of_bounded_size(reported, monkeypatch):
    grid = NEAREST | {"popularity_discount": [at / 100 for at in range(60)]}
    for name, value in {"_MOST_ROWS": 50, "_LARGEST_PLAIN": 1000, "_LARGEST_PAGE": 330_000}.items():
        monkeypatch.setattr(page, name, value)
    folder, _ = reported(methods={"a": grid, "b": KPN}, **SMALL)
    text = (folder / "report.html").read_text()
    assert "The first 40 of 61 rows" in text and "in the run&#39;s folder" in text
    assert len(text.encode()) < 335_000
    zipped = re.search(r'download="ndcg.csv.zip" href="[^,]*,(.*?)"', text)[1]
    with zipfile.ZipFile(io.BytesIO(base64.b64decode(zipped))) as file:
        assert file.read("ndcg.csv") == (folder / "tables/shop/ndcg.csv").read_bytes()
    assert (folder / "figures/shop/6-mobility.svg").read_text().count("<text") < 40
