"""The answer: what it picks, what it says, and that its commands run."""

import base64
import hashlib
import io
import re
import shlex
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from running import metric_bytes, records, synthetic_rows, write_config, write_rows
from scipy import stats

from kpn_cli import api
from kpn_cli.config.methods import BUILT_IN, Method, model_class
from kpn_cli.paper.claims import summary
from kpn_cli.report import page, picks, trade_off
from kpn_cli.report.answer import answer

NEAREST, KPN, POPULAR = {"select": "nearest"}, {"select": "empirical"}, {"select": "popular"}
SMALL = {"k": [3], "list_lengths": [5], "metrics": ["ndcg", "gini"]}
CHOOSE = SMALL | {"split": {"validation_fraction": 0.2}, "choose": {"l": 5}}
PLUGIN = '''
from pydantic import Field
from kpn_cli import api
from kpn_cli.models.ease import Ease

class Mine(Ease):
    """Mine, in
    a line.

    And at length.
    """

    class Parameters(Ease.Parameters):
        depth: int = Field(1, description="how deep it goes")

api.register("mine", Mine)
'''


def columns(table):
    return {column.key: list(column.values) for column in table.columns}


def commands(printed):
    return [shlex.split(line)[1:] for line in printed.splitlines() if "kpn recommend" in line]


def test_methods_are_compared_at_their_best_settings(made_up):
    # By its mean over k, E would be the worst. Random lists are never picked.
    ndcg = [[[0.30, 0.40], [0.01, 0.50], [0.495, 0.46], [0.2, 0.2], [0.9, 0.9]]]
    gini = [[[0.90, 0.95], [0.10, 0.90], [0.700, 0.60], [0.99, 0.99], [0.0, 0.0]]]
    methods = {"base": NEAREST, "E": KPN, "F": KPN, "top": POPULAR, "r": {"select": "random"}}
    dataset = made_up({"ndcg": ndcg, "gini": gini}, methods=methods).dataset
    found = answer(dataset)
    assert found.headline == (
        "The most accurate on test data is E: 25.0% better than tuned base. "
        "F has 3.0 times the evenness, with 1.0% less nDCG."
    )
    assert found.offers == [
        (["Most accurate: E, k = 20"], []),
        (["Most even within 2% of the best nDCG: F, k = 10"], []),
    ]
    assert columns(found.table)["over popularity"][:3] == pytest.approx([1.5, 1.475, 1])
    assert "optimistic" in found.notes and "`choose: {}`" in found.notes
    assert columns(picks.picks(dataset))["k"] == [20, 20, 10, None, None]
    losses = columns(trade_off.losses(dataset, trade_off.trade_offs(dataset)))
    assert losses["loss"] == [0, 0.01, 0.02, 0.05, 0.1] and set(losses["part"]) == {"test"}
    assert losses["evenness"] == pytest.approx([0.1, 0.3, 0.3, 0.3, 0.4])
    assert losses["lost"] == pytest.approx([0, 0.01, 0.01, 0.01, 0.08])


@pytest.mark.parametrize(("ndcg", "beaten"), [(0.19, False), (0.2, False), (0.21, True)])
def test_it_says_first_that_nothing_beats_popularity(made_up, ndcg, beaten):
    values = {"ndcg": [[[ndcg, np.nan], [0.2, 0.2]]]}
    a = made_up(values, methods={"a": NEAREST, "top": POPULAR})
    assert summary(a.run).startswith("Nothing beats popularity") != beaten


def test_the_terminal_aligns_wide_names_and_states_scopes_and_synthetic_data(made_up):
    values = {"ndcg": [[[0.25], [0.5]]]}
    alike = made_up(values, methods={"近邻": NEAREST, "E": KPN})
    assert "setting         nDCG\n近邻, k = 10  0.2500\nE, k = 10     0.5000" in summary(alike.run)
    mixed = made_up(values, methods={"a": NEAREST | {"neighborhood": "per_prediction"}, "E": KPN})
    mixed.dataset.record.info["synthetic"] = True
    words = " ".join(summary(mixed.run).split())
    assert "Scopes differ" in words and "Synthetic ratings" in words


def test_with_one_seed_the_intervals_are_over_users(kpn, shop):
    write_config(**SMALL, methods={"a": NEAREST, "top": POPULAR})
    assert "95% intervals over users" in kpn("run", "small.yaml", "--out", "out").stdout
    kpn("report", "out")
    kpn("export", "out", "users", "--out", "users")
    a, top = (
        pd.read_csv(f"users/shop/seed-0/users/{n}-k3.csv").ndcg.dropna() for n in ("a", "top")
    )
    row = pd.read_csv("out/tables/shop/answer.csv", index_col="role").loc["tuned a"]
    expected = stats.ttest_1samp(a, 0).confidence_interval()
    assert (row.ndcg_low, row.ndcg_high) == pytest.approx(tuple(expected))
    resampled = stats.bootstrap(
        (a, top),
        lambda x, y: x.mean() / y.mean() - 1,
        paired=True,
        random_state=0,
        n_resamples=2000,
    )
    margin = row["over popularity_high"] - row["over popularity"]
    assert margin == pytest.approx(1.96 * resampled.standard_error, rel=0.1)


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
    found = pd.read_csv("out/tables/other/answer.csv", index_col="role")
    choice = pd.read_csv("out/tables/other/choice.csv", index_col="goal")
    assert found.evenness["most even"] == pytest.approx(1 - choice.gini["diverse"])


def test_a_plain_grid_offers_no_command(full):
    text = re.sub("<.*?>", "", (full / "report.html").read_text())
    assert "kpn recommend" not in text and "significance are optimistic" in text


def test_a_tuned_run_answers_with_its_pick_on_validation(kpn, shop):
    write_config(**SMALL | {"k": [3, 8]}, split={"validation_fraction": 0.2}, tune={"l": 5})
    printed = kpn("run", "small.yaml", "--out", "out").stdout
    tried = pd.read_csv("out/tables/shop/validation.csv", index_col="method")[["3", "8"]].stack()
    method, k = tried.idxmax()
    assert commands(printed) == [
        ["recommend", "small.yaml", "--method", method, "--k", k, "-l", "5"]
    ]
    printed += kpn("report", "out").stdout
    for file in (Path("out/report.html"), *Path("out/tables").rglob("*.tex")):
        printed += file.read_text()
    assert "Chosen on a validation part" in printed
    assert not re.search(r"on\s+test\s+data|optimistic", printed)


def test_it_gives_the_test_parts_dates_and_why_ratings_were_left_out(kpn):
    rows = [
        (user, item, 5, f"2024-01-0{day}") for day, item in enumerate("abc", 1) for user in "uv"
    ]
    rows += [("w", "a", 5, "2024-01-01"), ("w", "d", 5, "2024-01-02")]
    later = [
        ("w", "b", 5),
        ("u", "d", 5),
        ("w", "c", 0),
        ("x", "a", 5),
        ("y", "a", 5),
        ("v", "e", 5),
    ]
    rows += [(*row, f"2024-02-1{day}") for day, row in enumerate(later)]
    write_rows("shop.csv", rows)
    split = {"kind": "temporal", "by": "global", "test_fraction": 6 / 14}
    write_config(**SMALL, split=split, methods={"top": POPULAR})
    assert (
        "The test part runs from 2024-02-10 to 2024-02-12. The figures rest on 2 test ratings. "
        "Left out: 2 by users without training ratings; 1 of items without training ratings; "
        "1 that are not relevant."
    ) in " ".join(kpn("run", "small.yaml").stdout.split())


def test_the_page_says_what_each_pick_and_key_means(kpn, shop):
    Path("mine.py").write_text(PLUGIN)
    methods = {"M": {"algorithm": "mine", "depth": [1, 2]}, "E": {"algorithm": "ease", "idf": 0.5}}
    write_config(**SMALL, methods=methods)
    for command in (("run", "small.yaml"), ("report",)):
        kpn(*command, "--plugin", "mine.py")
    text = Path("results/small/report.html").read_text()
    terms = dict(re.findall("<dt>(.*?)</dt> <dd>(.*?)</dd>", text))
    assert terms["M"] == "Mine, in a line." and terms["depth"] == "How deep it goes."
    assert terms["E"].endswith("It has <code>idf: 0.5</code>.") and "popular items" in terms["idf"]


@pytest.mark.parametrize("algorithm", BUILT_IN)
def test_every_model_and_key_has_a_line(algorithm):
    model = model_class(algorithm)
    fields = [*Method.model_fields.items(), *model.Parameters.model_fields.items()]
    lacking = {key for key, _ in fields} - {key for key, field in fields if field.description}
    assert model.__doc__ and lacking <= {"algorithm", "variant_of", "select", "lists"}


def test_a_command_names_its_dataset_among_several(kpn, shop):
    write_config(datasets=[{"name": name, "path": "shop.csv"} for name in "ab"], **CHOOSE)
    found = commands(kpn("run", "small.yaml").stdout)
    assert {tuple(command[2:4]) for command in found} == {("--dataset", "a"), ("--dataset", "b")}
    assert records(kpn(*found[-1]).stdout)


def test_the_page_says_what_was_run(kpn, shop):
    write_config(**SMALL)
    kpn("run", "small.yaml", "--jobs", 1)
    kpn("run", "small.yaml", "--seed", 1)
    kpn("report")
    text = Path("results/small/report.html").read_text()
    assert re.findall(r"kpn run .*", re.sub("<.*?>", "", text)) == [
        "kpn run small.yaml",
        "kpn run small.yaml --seed 1",
    ]
    assert f"{hashlib.sha256(Path('shop.csv').read_bytes()).hexdigest()}  shop.csv" in text
    config = re.search(r'download="config.json" href="[^,]*,(.*?)"', text)[1]
    Path("config.json").write_bytes(base64.b64decode(config))
    kpn("run", "config.json", "--out", "again")
    assert metric_bytes("again") == metric_bytes("results/small")


def test_a_run_that_kept_no_command_gets_placeholders(kpn, shop):
    api.run(write_config(**CHOOSE), out="out")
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
        for name in ("picks", "spread", "activity", "examples")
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
    for name, value in {"_MOST_ROWS": 50, "_LARGEST_PLAIN": 1000, "_LARGEST_PAGE": 200_000}.items():
        monkeypatch.setattr(page, name, value)
    folder, _ = reported(methods={"a": grid, "b": KPN}, **SMALL)
    text = (folder / "report.html").read_text()
    assert "Only the first 40 of 60 rows" in text and "in the run&#39;s folder" in text
    assert len(text.encode()) < 205_000
    zipped = re.search(r'download="gains.csv.zip" href="[^,]*,(.*?)"', text)[1]
    with zipfile.ZipFile(io.BytesIO(base64.b64decode(zipped))) as file:
        assert file.read("gains.csv") == (folder / "tables/shop/gains.csv").read_bytes()
    assert (folder / "figures/shop/6-mobility.svg").read_text().count("<text") < 40
