from importlib import resources

import numpy as np
import pytest

from kpn_cli.config.load import load_config
from kpn_cli.paper.appendix import write_tables_and_appendix
from kpn_cli.paper.cells import DATASETS, METRICS
from kpn_cli.paper.claims import on_claims, summary
from kpn_cli.paper.remarks import not_compared
from kpn_cli.paper.sections import add_paper
from kpn_cli.paper.tables import published_differences
from kpn_cli.report import published
from kpn_cli.report.contents import contents

HALVES = {metric: np.full((1, 13, 7), 0.5) for metric in METRICS}


def pairs_of(a):
    return published.pairs(a.run, a.dataset)


def with_paper(a):
    made = contents(a)
    add_paper(made)
    return made


def test_the_shipped_cells_are_the_original_ones(shared):
    shipped = resources.files("kpn_cli.paper") / "published.csv"
    assert shipped.read_bytes() == (shared / "published.csv").read_bytes()


@pytest.mark.parametrize("source", DATASETS)
def test_the_appendix_has_the_papers_numbers_rows_and_columns(made_up, rows, tmp_path, source):
    a = made_up(HALVES, "paper", source)
    write_tables_and_appendix(a.run)
    theirs = rows(resources.files("kpn_cli.paper") / "published.csv")
    expected = [
        (f"table-{int(cell['table']):02}.csv", cell["method"], cell["l"], "0.500000")
        for cell in theirs
        if cell["dataset"] == source
    ]
    found = [
        (file.name, row["method"], l, row[l])
        for file in sorted((tmp_path / "tables/appendix").iterdir())
        for row in rows(file)
        for l in list(row)[1:]
    ]
    assert found == expected
    assert [(p.table, p.metric, p.row, p.l, p.published) for p in pairs_of(a)] == [
        (int(c["table"]), c["metric"], c["method"], int(c["l"]), float(c["value"]))
        for c in theirs
        if c["dataset"] == source
    ]


def test_a_users_file_named_like_the_papers_is_not_compared(reported):
    keys = load_config("paper").as_json()
    methods = {name: keys["methods"][name] for name in ("k-NN", "E")}
    own = {key: keys[key] for key in ("k", "evaluate_users")}
    folder, printed = reported("MT", **own, list_lengths=[10], metrics=["gini"], methods=methods)
    assert not (folder / "tables/appendix").exists()
    assert "publish" not in printed + (folder / "report.html").read_text()


def test_methods_are_matched_by_definition(made_up):
    methods = load_config("paper").as_json()["methods"]
    methods["E"]["similarity"] = "cosine"
    methods["W1"]["k"] = [20]
    methods["mine"] = methods.pop("N1")
    a = made_up(HALVES, "paper", "MT", methods=methods)
    matched = {a.dataset.methods[pair.method]: pair.row for pair in pairs_of(a)}
    assert matched["mine"] == "N1" and "E" not in matched and "W1" not in matched
    assert "E and W1" in not_compared(a)


def test_another_scope_is_compared_and_said(made_up):
    a = made_up(HALVES, "like-for-like", "MT")
    other = {pair.row for pair in pairs_of(a) if pair.metric == "gini" and not pair.same_scope}
    assert other == {"k-NN", "U", "k-FN1", "k-FN2"}
    assert "not the one that we infer" in published_differences(a, pairs_of(a)).note


def test_another_protocol_is_not_compared(made_up):
    a = made_up(HALVES, "paper", "MT", evaluate_users="all")
    assert pairs_of(a) == []
    assert "`evaluate_users`" in with_paper(a).sections["Against the paper"][0].text


def test_mean_differences():
    pairs = [published.Pair(2, "", 0, "", True, 3, *cell) for cell in ((0.5, 0.4), (0.1, 0.4))]
    assert published.mean_differences(pairs) == pytest.approx((-0.1, 0.2))


def test_the_page_sets_the_published_cells_beside_ours(made_up):
    a = made_up(HALVES, "paper", "MT")
    _, figure, cells, *appendix = with_paper(a).sections["Against the paper"]
    assert b"Table 3: overlap" in figure.picture.files["svg"]
    assert "3,overlap,E,fixed,E,1,10,0.500000,0.440539,0.059461\n" in cells.table.as_csv()
    assert len(appendix) == 6


@pytest.mark.parametrize(
    ("config", "seeds", "headline"),
    [
        ("like-for-like", 3, "2 of the paper's 3 claims hold. Not supported: F1."),
        ("paper", 3, "2 of the paper's 3 claims hold, across scopes. Not supported: F1."),
        ("paper", 1, "3 of the paper's 3 claims hold, across scopes, in one seed."),
    ],
)
def test_the_answer_of_the_papers_grid_is_its_claims(made_up, config, seeds, headline):
    values = {name: np.full((seeds, 13, 7), 0.5) for name in ("overlap", "gini", "f1_pooled")}
    # Only k-PN counts: not the baseline, U or the furthest neighbours.
    kpn = [1, *range(3, 11)]
    values["gini"][:, kpn] = 0.4
    values["f1_pooled"][:, kpn] = np.array([0.7, 0.4, 0.7])[:seeds, None, None]
    a = made_up(values, config, "MT")
    found = on_claims(a)
    assert found.headline == headline and summary(a.run).startswith(headline)
    columns = {column.key: list(column.values) for column in found.table.columns}
    assert columns["ours"][:2] == pytest.approx([50, 20])
    assert columns["published"] == pytest.approx([60.2, 4.1, 32.1], abs=0.05)
    assert ("like-for-like" in " ".join(found.notes)) == (config == "paper")
    assert len(" ".join([found.headline, found.table.note, *found.notes]).split()) <= 120


def claims_columns(a):
    return {column.key: list(column.values) for column in on_claims(a).table.columns}


@pytest.mark.parametrize(("lengths", "common"), [([1, 3, 20, 100], [3, 100]), ([10, 20], [10])])
def test_claims_have_the_same_list_lengths_on_both_sides(made_up, lengths, common):
    """A run with the published cells, and anything at other lengths, shows no difference."""
    a = made_up({"f1_pooled": np.full((1, 13, 7), 0.5)}, "paper", "MT", list_lengths=lengths)
    for row, name in enumerate(a.run.names):
        for l in common:
            cell = published.published_cells()[15, name, l]
            a.dataset.values["f1_pooled"][0, row, :, lengths.index(l)] = cell
    columns = claims_columns(a)
    assert columns["ours"] == pytest.approx(columns["published"]) and columns["ours"][0] > 10
    assert f"l = {', '.join(map(str, common))}." in on_claims(a).table.note


@pytest.mark.parametrize(
    "keys", [{"list_lengths": [20]}, {"evaluate_users": "all"}, {"k": [1, 2, 3, 4, 5, 6, 7]}]
)
def test_another_experiments_claims_stand_beside_no_published_ones(made_up, keys):
    assert "published" not in claims_columns(made_up(HALVES, "paper", "MT", **keys))
