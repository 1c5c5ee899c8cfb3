"""What a run says of the paper's theory and cells, or why it cannot say."""

import numpy as np

from kpn_cli.paper import cells
from kpn_cli.report import published, wording
from kpn_cli.report.analysis import Analysis
from kpn_cli.report.from_splits import errors_by_method
from kpn_cli.report.statistics import estimate


def shared_error(a: Analysis) -> str:
    shared, own = (errors_by_method(a.errors, part) for part in ("shared", "own"))
    base = a.run.baseline
    # Errors at another k are taken on other test ratings.
    same_k = [
        at
        for at in a.kpn
        if at in shared and (a.dataset.present[:, at] == a.dataset.present[:, base]).all()
    ]
    if base not in shared or not same_k:
        return ""
    changes = [
        estimate(np.mean([part[at] for at in same_k], axis=0) - part[base])
        for part in (shared, own)
    ]
    if np.isnan(changes[0].mean):
        return ""
    texts = [f"{m:+.4f}" + f" ({lo:+.4f} to {hi:+.4f})" * bool(lo == lo) for m, lo, hi in changes]
    return wording.sentences(
        "The paper credits its gains to a smaller shared part of the squared error. From "
        f"{a.baseline_name}'s {shared[base].mean():.4f}, k-PN changes that part by {texts[0]}, "
        f"and the neighbours' own part by {texts[1]}.",
        "This compares across scopes."
        * any(a.run.methods[at].scope != a.run.methods[base].scope for at in same_k),
    )


def not_compared(a: Analysis) -> str:
    if not cells.table_numbers(a.dataset.info["source"], a.run.metrics):
        return ""
    if keys := published.departures(a.run):
        return (
            "No cell is compared with the published ones: this run differs from the built-in "
            f"config `paper` in its {wording.listed(f'`{key}`' for key in keys)}."
        )
    rows = published.paper_rows(a.run)
    if others := [name for at, name in enumerate(a.dataset.methods) if at not in rows]:
        return (
            "Not compared with the published cells, as the built-in config `paper` has no such "
            f"method: {wording.listed(others)}."
        )
    return ""
