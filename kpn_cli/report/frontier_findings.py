"""The answer to "does k-PN help?": who lies beyond the baseline's frontier, and how surely."""

from collections.abc import Sequence

from kpn_cli.report import wording
from kpn_cli.report.analysis import Analysis
from kpn_cli.report.frontier import AXES, Point, beside_sampling
from kpn_cli.report.statistics import FEWEST_SEEDS
from kpn_cli.report.table import decimals
from kpn_cli.report.wording import Finding

_NAMED = 3


def frontier_findings(a: Analysis) -> list[Finding]:
    """k-PN that differs from the baseline in more than sampling is kept apart, as are rivals."""
    if not a.frontier:
        return [Finding("No frontier.", _why_none(a))]
    others = [point for point in a.frontier if point.method != a.run.baseline]
    plain = [point for point in others if point.method in a.plain_kpn]
    rivals = [point for point in others if a.roles[point.method] != "k-PN"]
    mixed = [point for point in others if point not in plain and point not in rivals]
    found = []
    if plain:
        found.append(_finding(a, plain, f"{_lead(a, plain, 'k-PN')}."))
    if mixed:
        found.append(_confounded(a, mixed))
    if rivals:
        lead = "A rival to k-PN beats" if _beyond(rivals) else "No rival to k-PN is shown to beat"
        lead = f"{lead} {a.baseline_name} at equal diversity." if _judged(a) else "Other methods."
        found.append(_finding(a, rivals, lead))
    return found


def _finding(a: Analysis, points: Sequence[Point], lead: str, *more: str) -> Finding:
    return Finding(lead, wording.sentences(_standing(a, points), *more), _past_the_end(a, points))


def _confounded(a: Analysis, points: Sequence[Point]) -> Finding:
    base = a.run.methods[a.run.baseline]
    keys = (key for p in points for key in beside_sampling(a.run.methods[p.method], base))
    changes = wording.listed(key.replace("_", " ") for key in dict.fromkeys(keys))
    lead = _lead(a, points, f"k-PN with another {changes}")
    if _beyond(points) and not _beyond(a.control_frontier):
        lead += ", but sampling is not shown to be the cause"
    controls = dict.fromkeys(point.against for point in a.control_frontier)
    alone = [_standing(a, [p for p in a.control_frontier if p.against == to]) for to in controls]
    warning = (
        f"With another {changes}, sampling's own effect shows only against k-NN under the same "
        f"model{'.' if alone else ': add one, with `select: nearest` and several k.'}"
    )
    return _finding(a, points, f"{lead}.", warning, *alone)


def _why_none(a: Analysis) -> str:
    """Empty where nobody would miss it."""
    if len(a.methods) == 1 or a.run.config.picks:
        return ""
    if not set(AXES) <= set(a.run.metrics):
        return f"A comparison at equal diversity needs the metrics {wording.listed(AXES)}."
    return (
        "A smaller k also buys diversity, so a fair comparison needs a neighbourhood method as "
        "the baseline, with values at several k."
    )


def _judged(a: Analysis) -> bool:
    return len(a.dataset.seeds) >= FEWEST_SEEDS


def _beyond(points: Sequence[Point]) -> list[Point]:
    return [point for point in points if point.verdict == "beyond"]


def _lead(a: Analysis, points: Sequence[Point], subject: str) -> str:
    base = a.baseline_name
    if not _judged(a):
        return f"Too few seeds to say whether {subject} beats {base}"
    if _beyond(points):
        return f"{subject} beats {base} at equal diversity"
    lead = f"{subject} is not shown to beat {base} at equal diversity"
    if 2 * sum(point.verdict == "more diverse" for point in points) > len(points):
        return f"{lead}, but most of its settings are too diverse for {base} to match in every seed"
    return lead


def _setting(a: Analysis, point: Point) -> str:
    name = a.name_with_scope(point.method)
    return name if point.k is None else f"{name} at k = {point.k}"


def _gap(a: Analysis, point: Point) -> str:
    form = f"+{decimals([one.ndcg for one in a.frontier])}"
    return f"{_setting(a, point)}, {wording.with_interval(point.gap, point.low, point.high, form)}"


def _standing(a: Analysis, points: Sequence[Point]) -> str:
    """Where some settings lie, all against the same frontier."""
    ranked = sorted((p for p in points if p.gap == p.gap), key=lambda point: -point.gap)
    names = dict.fromkeys(a.dataset.methods[point.method] for point in points)
    whose = wording.listed(names) if len(names) <= 5 else f"{len(names)} methods"
    line = f"the frontier of {a.name_with_scope(points[0].against)}"
    among = f"Of {wording.counted(len(ranked), 'comparable setting')} of {whose}"
    if not ranked:
        return f"No setting of {whose} can be compared with {line}."
    best, limit = ranked[:1], ""
    if not _judged(a):
        ahead = sum(round(point.gap, 12) > 0 for point in ranked)
        count = f"{_lie(ahead)} above {line} in the mean, but {a.over_seeds} cannot rule out chance"
    elif beyond := _beyond(ranked):
        count = f"{_lie(len(beyond))} surely beyond {line}"
        # Each method's best, so that one method's many k don't hide the others.
        best = [p for p in beyond if p is next(q for q in beyond if q.method == p.method)]
        if a.one_split:
            limit = " That is sure for this one split only: the seeds repeat just the draws."
    else:
        behind = sum(point.verdict == "behind" for point in ranked)
        count = f"none lies surely beyond {line}, and {_lie(behind)} surely behind it"
    lead = "The best gap" if len(best) == 1 else "The leading gaps"
    gaps = "; ".join(_gap(a, point) for point in best[:_NAMED])
    return f"{among}, {count}. {lead} in nDCG at l = {a.l}: {gaps}.{limit}"


def _lie(number: int) -> str:
    return f"{number or 'none'} {'lie' if number > 1 else 'lies'}"


def _past_the_end(a: Analysis, points: Sequence[Point]) -> str:
    past = [point for point in points if point.verdict == "more diverse"]
    if not past:
        return ""
    own = (point for point in a.frontier if point.method == a.run.baseline)
    best, end = max(past, key=lambda point: point.ndcg), max(own, key=lambda point: point.diversity)
    form = decimals([best.ndcg, end.ndcg])
    return (
        f"No gap is defined for {wording.counted(len(past), 'setting')} more diverse than the "
        f"frontier's end in some or all seeds. The most accurate there is {_setting(a, best)}, "
        f"with nDCG {best.ndcg:{form}} at diversity {best.diversity:.3f}; {_setting(a, end)} has "
        f"{end.ndcg:{form}} at {end.diversity:.3f}."
    )
