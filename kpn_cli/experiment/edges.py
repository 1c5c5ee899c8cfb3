"""Where a setting lies in its method's grid, and in which keys that is on the edge."""

from collections.abc import Sequence

import numpy as np

from kpn_cli.config.formula import parse_formula
from kpn_cli.config.grid import stepped, values_in
from kpn_cli.config.methods import Setting


def searched_keys(given: Sequence[Setting]) -> list[str]:
    """The keys that the model always needs tuned, and those that have several values."""
    method = given[0].parameters
    varied = {key for one in given for key in values_in(one.method, one.family)}
    varied |= {"k"} if len({one.k for one in given}) > 1 else set()
    keys = [*method.main_keys, *sorted(varied)]
    return [key for key in dict.fromkeys(keys) if key in method.ranges]


def offset(one: Setting, other: Setting, key: str) -> float:
    """How far one's value is above the other's, among settings that differ in numbers alone."""
    kinds = [{k: v for k, v in s.parameters if k not in s.parameters.ranges} for s in (one, other)]
    first, second = one.value_of(key), other.value_of(key)
    return first - second if kinds[0] == kinds[1] and None not in (first, second) else 0


def edge_notes(pick: Setting, given: Sequence[Setting]) -> list[str]:
    """For a grid without a search: the keys in which a better value may lie past its end."""
    alike = [one for one in given if one.family == pick.family]
    edges = []
    for key in (key for key in searched_keys(alike) if pick.value_of(key) is not None):
        offsets = {np.sign(offset(one, pick, key)) for one in alike} - {0}
        if len(offsets) == 1 and stepped(pick, key, -int(offsets.pop())):
            edges.append(f"`{key}`")
    edges += [
        f"`{key}`"
        for key in values_in(pick.method, pick.family)
        if key not in pick.parameters.ranges and _is_outermost(pick, alike, key)
    ]
    if not edges:
        return []
    return [
        f"The pick {pick.label} is on the edge of the grid in {' and '.join(edges)}. Add values "
        "beyond it, or see `search`."
    ]


def _is_outermost(pick: Setting, alike: Sequence[Setting], key: str) -> bool:
    """For a key without a range, if all its values are numbers, or formulas of one form."""
    try:
        own, *others = (
            parse_formula(text)
            for one in (pick, *alike)
            if (text := values_in(one.method, one.family).get(key))
        )
    except ValueError:
        return False
    sizes = {one.value(1, 1) for one in others}
    is_comparable = all((one.variable, one.power) == (own.variable, own.power) for one in others)
    return is_comparable and own.factor != 0 and own.value(1, 1) in (min(sizes), max(sizes))
