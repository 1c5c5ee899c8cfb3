import itertools
from importlib import resources

import numpy as np
import pytest
from running import records

from kpn_cli.config.load import load_config
from kpn_cli.paper import published
from kpn_cli.paper.appendix import write_appendix
from kpn_cli.paper.cells import DATASETS, LENGTHS, METRICS, ROWS
from kpn_cli.paper.claims import on_claims, summary
from kpn_cli.paper.sections import add_paper
from kpn_cli.report.contents import contents
from kpn_cli.report.latex import as_latex

HALVES = {metric: np.full((1, 13, 7), 0.5) for metric in METRICS}


def pairs_of(a):
    return published.pairs(a)


def with_paper(a):
    made = contents(a.run, a.dataset)
    add_paper(made)
    return made


def test_the_shipped_cells_are_the_original_ones(shared):
    shipped = resources.files("kpn_cli.paper") / "published.csv"
    assert shipped.read_bytes() == (shared / "published.csv").read_bytes()


@pytest.mark.parametrize("source", DATASETS)
def test_the_appendix_has_the_papers_numbers_rows_and_columns(made_up, rows, tmp_path, source):
    a = made_up(HALVES, "paper", source)
    write_appendix(a.run)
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
    matched = {pair.method.name: pair.row for pair in pairs_of(a)}
    assert matched["mine"] == "N1" and "E" not in matched and "W1" not in matched
    assert "E and W1" in published.not_compared(a)


def test_another_scope_is_compared_and_said(made_up):
    a = made_up(HALVES, "like-for-like", "MT")
    other = {pair.row for pair in pairs_of(a) if pair.metric == "gini" and not pair.same_scope}
    assert other == {"k-NN", "U", "k-FN1", "k-FN2"}
    assert "not the one that we infer" in published.differences(a, pairs_of(a)).note


def test_another_protocol_is_not_compared(made_up):
    a = made_up(HALVES, "paper", "MT", evaluate_users="all")
    assert pairs_of(a) == []
    text, *tables = with_paper(a).sections["Against the paper"]
    assert "`evaluate_users`" in text.text and len(tables) == 6


def test_mean_differences():
    pairs = [published.Pair(2, "", 0, "", True, 3, *cell) for cell in ((0.5, 0.4), (0.1, 0.4))]
    assert published.mean_differences(pairs) == pytest.approx((-0.1, 0.2))


def test_each_of_the_papers_tables_has_the_published_value_beside_ours(made_up):
    made = with_paper(made_up(HALVES, "paper", "MT"))
    figure, _, *tables = made.sections["Against the paper"]
    assert b"Table 3" in figure.picture.files["svg"]
    found = {}
    for number, exhibit in zip(range(3, 19, 3), tables, strict=True):
        assert exhibit.table.path == f"tables/published/table-{number:02}"
        for row, l in itertools.product(records(exhibit.table.as_csv()), LENGTHS):
            assert row[f"{l}_ours"] == "0.500000"
            found[number, row["method"], l] = float(row[f"{l}_published"])
    cells = published.published_cells()
    assert found == {key: value for key, value in cells.items() if key[0] % 3 == 0}
    assert "$0.500000$ & $0.440539$" in as_latex(tables[0].table)
    assert len(made.unshown) == 6


def test_the_figures_carry_the_papers_numbers(made_up):
    exhibits = with_paper(made_up(HALVES, "paper", "MT")).sections["The paper's figures"]
    pictures = {one.picture.path.split("/")[-1][0]: one.picture for one in exhibits if one.picture}
    assert list(pictures) == ["3", "5", "7", "8"]
    assert all(f"Figure {n}.".encode() in one.files["svg"] for n, one in pictures.items())
    assert b">0.4405<" in pictures["3"].files["svg"]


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
    assert ("like-for-like" in found.notes) == (config == "paper")
    assert len(" ".join([found.headline, found.table.note, found.notes]).split()) <= 120


def claims_columns(a):
    return {column.key: list(column.values) for column in on_claims(a).table.columns}


@pytest.mark.parametrize(("lengths", "common"), [([1, 3, 20, 100], [3, 100]), ([10, 20], [10])])
def test_claims_have_the_same_list_lengths_on_both_sides(made_up, lengths, common):
    """A run with the published cells, and anything at other lengths, shows no difference."""
    cells = published.published_cells()
    values = [[[cells.get((15, row, l), 0.5) for l in lengths]] * 7 for row in ROWS]
    a = made_up({"f1_pooled": [values]}, "paper", "MT", list_lengths=lengths)
    columns = claims_columns(a)
    assert columns["ours"] == pytest.approx(columns["published"]) and columns["ours"][0] > 10
    assert f"l = {', '.join(map(str, common))}." in on_claims(a).table.note


@pytest.mark.parametrize(
    "keys", [{"list_lengths": [20]}, {"evaluate_users": "all"}, {"k": [1, 2, 3, 4, 5, 6, 7]}]
)
def test_another_experiments_claims_stand_beside_no_published_ones(made_up, keys):
    assert "published" not in claims_columns(made_up(HALVES, "paper", "MT", **keys))
