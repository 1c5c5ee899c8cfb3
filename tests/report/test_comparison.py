"""tables/comparison: its figures, marks and caption, and the one test behind every star."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest
from running import synthetic_rows, write_config, write_rows
from scipy import stats

from kpn_cli.report.comparison import comparison
from kpn_cli.report.latex import as_latex
from kpn_cli.report.run import load_run
from kpn_cli.report.statistics import holm

NEAREST = {"select": "nearest"}


def test_each_method_stands_at_its_best_setting_with_two_marked(made_up):
    ndcg, gini = [[0.1, 0.3], [0.4, 0.2], [0.2, 0.1]], [[0.1, 0.7], [0.9, 0.2], [0.8, 0.3]]
    a = made_up({"ndcg": [ndcg], "gini": [gini]}, methods=dict.fromkeys("abc", NEAREST))
    table = comparison(a.run)
    assert table.as_csv() == "method,MT ndcg@10,MT gini@10\na,0.3,0.7\nb,0.4,0.9\nc,0.2,0.8\n"
    text = as_latex(table)
    assert r"a & $\underline{0.3000}$ & $\mathbf{0.7000}$ \\" in text
    assert r"b & $\mathbf{0.4000}$ & $0.9000$ \\" in text
    assert r"c & $0.2000$ & $\underline{0.8000}$ \\" in text
    assert r"\label{tab:comparison}" in text and "optimistic" in text


def test_methods_with_one_setting_each_are_not_called_optimistic(made_up):
    a = made_up({"ndcg": [[[0.1], [0.2]]]}, methods=dict.fromkeys("ab", NEAREST))
    assert "optimistic" not in comparison(a.run).note


def test_a_run_without_a_metric_of_accuracy_has_means_over_k(made_up):
    table = comparison(made_up({"gini": [[[0.2, 0.4]]]}, methods={"a": NEAREST}).run)
    assert table.as_csv() == "method,MT gini@10\na,0.3\n" and "mean over k" in table.note


@pytest.fixture
def two_datasets(kpn):
    write_rows("a.csv", synthetic_rows())
    # Too few users to show much.
    write_rows("b.csv", synthetic_rows(20, 60, 240))
    write_config(
        datasets=[{"name": name, "path": f"{name}.csv"} for name in "ab"],
        seeds=[0, 1],
        k=[20],
        list_lengths=[2, 10],
        metrics=["ndcg", "map", "novelty"],
        methods={
            "k-NN": NEAREST,
            "top": {"select": "popular"},
            "any": {"select": "random"},
        },
    )
    kpn("run", "small.yaml", "--out", "out")
    kpn("report", "out")


def test_its_cells_and_stars_follow_from_the_exports(kpn, two_datasets, tmp_path):
    kpn("export", "out", "users", "--out", "users")
    rows, found = (
        pd.read_csv("out/metrics.csv"),
        pd.read_csv("out/tables/comparison.csv", index_col=0),
    )
    shown = {(c.group, c.title): c for c in comparison(load_run(tmp_path / "out")).shown}
    titles, stars = {"ndcg": "nDCG", "map": "MAP", "novelty": "novelty"}, []
    for (dataset, metric, l), cells in rows.groupby(["dataset", "metric", "l"]):
        by_seed = cells.pivot_table("value", "seed", "method")[found.index]
        key, interval = (
            f"{dataset} {metric}@{l}",
            stats.ttest_1samp(by_seed, 0).confidence_interval(),
        )
        expected = [by_seed.mean(), *interval]
        np.testing.assert_allclose(found[[key, f"{key}_low", f"{key}_high"]].T, expected)
        column = shown[f"{dataset}, lists of {l}", titles[metric]]
        if metric == "novelty":
            assert not column.starred
            continue
        users = {}
        for name in found.index:
            files = pd.concat(
                map(pd.read_csv, tmp_path.glob(f"users/{dataset}/*/*/{name}-k20.csv"))
            )
            users[name] = files[files.l == l].groupby("user")[metric].mean().dropna()
        pairs = list(itertools.combinations(found.index, 2))
        p = holm(np.array([stats.ttest_rel(users[one], users[other])[1] for one, other in pairs]))
        best, second = by_seed.mean().nlargest(2).index
        stars.append(p[[*map(set, pairs)].index({best, second})] < 0.05)
        assert list(column.starred) == [found.index.get_loc(best)] * int(stars[-1])
        if (metric, l) == ("ndcg", 10):
            table = pd.read_csv(f"out/tables/{dataset}/pairs.csv")
            assert list(zip(table.against, table.method, strict=True)) == pairs
            assert list(table.p_holm) == pytest.approx(p, rel=1e-5)
    assert set(stars) == {True, False}
    caption = re.search(r"\\caption.*", (tmp_path / "out/tables/comparison.tex").read_text())[0]
    assert "the rating itself as the gain" in caption and "even if they exceed l" in caption


def test_a_pair_has_one_p_value_and_a_metric_one_name(full):
    text = re.sub(r'"data:.*?"', "", (full / "report.html").read_text())
    headings = re.findall(r"<th[^>]*>([^<]*)</th>", re.sub("</?span>", "", text))
    # The other is Friedman's, of all methods at once.
    assert headings.count("p") == 2 and text.count("The test of each pair") == 1
    assert {one for one in headings if re.search("divers|cover|Gini", one)} == {
        *("aggregate diversity", "Gini")
    }
