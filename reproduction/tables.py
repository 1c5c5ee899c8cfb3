"""The page's tables, in Markdown, from the committed results."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from kpn_cli.paper.claims import CLAIMS, Claim
from kpn_cli.report.run import Run, load_run
from kpn_cli.report.statistics import Estimate, estimate
from reproduction.claims import AS_DESCRIBED, KPN, VARIANTS, Cells, verdict
from reproduction.runs import DATASETS
from reproduction.search import choose, outcomes

SCOPES = ("paper", "like-for-like")
_MARKED = re.compile(r"(<!-- table: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)


def tables(reference: Path) -> dict[str, str]:
    cells = pd.read_csv(reference / "cells.csv")
    choosing, fresh = (load_run(reference / name) for name in ("choosing", "frontier"))
    return {f"claims-{dataset}": claims(cells, dataset) for dataset in DATASETS} | {
        "controls": controls(cells),
        "closeness": closeness(pd.read_csv(reference / "closeness.csv")),
        "search": search(choosing, fresh),
        "errors": errors(pd.read_csv(reference / "errors.csv")),
    }


def filled(page: str, made: dict[str, str]) -> str:
    """The page, with each table between its markers."""
    marked = [name for _, name, _ in _MARKED.findall(page)]
    if sorted(marked) != sorted(made):
        raise ValueError(f"the page marks the tables {marked}, and should mark {list(made)}")
    return _MARKED.sub(lambda found: f"{found[1]}\n{made[found[2]]}\n\n{found[3]}", page)


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def with_margin(found: Estimate, digits: int, sign: str = "+") -> str:
    return f"{found.mean:{sign}.{digits}f} ± {found.high - found.mean:.{digits}f}"


def _measured(cells: Cells, claim: Claim, group: str = "k-PN") -> str:
    found, sign = cells.measure(claim, group), "" if claim.metric == "overlap" else "+"
    digits = 0 if abs(found.mean) >= 100 else 1
    if np.isnan(found.high):
        return f"{found.mean:{sign}.{digits}f}"
    return with_margin(found, digits, sign)


def claims(cells: pd.DataFrame, dataset: str) -> str:
    main = [Cells.of(cells, scope, dataset) for scope in SCOPES]
    rows = []
    for claim in (*CLAIMS, *AS_DESCRIBED):
        theirs = _measured(Cells.published("MT"), claim) if claim.quoted else "not given"
        name = f"{claim.name} (overlap)" if claim.metric == "overlap" else claim.name
        ruling = verdict(*(one.supports(claim) for one in main))
        rows.append([name, theirs, *(_measured(one, claim) for one in main), ruling])
    expected = main[0].supported()
    for variant, label in VARIANTS.items():
        runs = [Cells.of(cells, f"{scope}-{variant}", dataset) for scope in SCOPES]
        lost = [[claim.name for claim in expected if not one.supports(claim)] for one in runs]
        texts = [f"loses {', '.join(names)}" if names else "loses none" for names in lost]
        rows.append([f"Similar {label}", "in words", *texts, verdict(not lost[0], not lost[1])])
    table = [["claim", "published", "ours as published", "ours like for like", "verdict"], *rows]
    if dataset != "MT":
        table = [[row[0], *row[2:]] for row in table]
    return markdown(table[0], table[1:])


def controls(cells: pd.DataFrame) -> str:
    shown = [claim for claim in CLAIMS if claim.name in ("Orthogonality", "Diversity", "F1")]
    sources = [("MT", "published", Cells.published("MT"), "U")] + [
        (dataset, f"`{run}`", Cells.of(cells, run, dataset), group)
        for dataset, run, group in (
            ("MT", "literal", "U"),
            ("MT", "literal", "k-PN"),
            *((dataset, "like-for-like", group) for dataset in DATASETS for group in ("U", "E")),
        )
    ]
    rows = [
        [dataset, run, group, *(_measured(one, claim, group) for claim in shown)]
        for dataset, run, one, group in sources
    ]
    return markdown(["dataset", "run", "method", "overlap", "diversity", "F1"], rows)


def closeness(differences: pd.DataFrame) -> str:
    means = differences.groupby(["run", "metric"]).absolute.mean()
    names = {"paper": "`paper`", "paper-draw": "`paper` with `draw: 80`"}
    names |= {"like-for-like": "`like-for-like`", "literal": "`literal`"}
    rows = [
        [label, *(f"{means[run, c.metric]:.{4 if c.name == 'F1' else 3}f}" for c in CLAIMS)]
        for run, label in names.items()
    ]
    return markdown(["MT", "Overlap", *(claim.name for claim in CLAIMS[1:])], rows)


def _gap(gap: Estimate) -> str:
    if np.isnan(gap.mean):
        return "past the end"
    return f"**{with_margin(gap, 3)}**" if gap.low > 0 else with_margin(gap, 3)


def search(choosing: Run, fresh: Run) -> str:
    rows = []
    for choice, _, ndcg, gap, gap_to_any in outcomes(choose(choosing), fresh):
        setting = f"{choice.method.split()[1]}, {choice.k}"
        measured = [f"{ndcg:.3f}", _gap(gap), _gap(gap_to_any)]
        rows.append([choice.dataset, choice.model, setting, *measured])
    header = ["dataset", "model", "sampler, k", "nDCG"]
    return markdown([*header, "gap to its own k-NN", "gap to any k-NN"], rows)


def errors(parts: pd.DataFrame) -> str:
    rows = []
    for (dataset, run, k), own in parts.groupby(["dataset", "run", "k"]):
        base, sampled = (
            own[own.method.isin(methods)].groupby("seed").mean(numeric_only=True)
            for methods in (["k-NN"], KPN)
        )
        changes = [
            f"{base[part].mean():.3f}, {with_margin(estimate(change.to_numpy()), 3)}"
            for part, change in (sampled - base)[["own", "shared", "rmse"]].items()
        ]
        scope = str(run).removeprefix("errors-").replace("-", " ")
        rows.append([dataset, f"{scope}, {k}", f"{base.compared.mean():,.0f}", *changes])
    header = ["dataset", "scope, k", "ratings", "own", "shared", "RMSE"]
    return markdown(header, rows)
