"""A distribution's parameter: a number, `[a]n[/b]`, `[a]k[/b]`, `a/k` or `a/n`. Never code."""

import functools
import re
from dataclasses import dataclass

from kpn_cli.errors import quoted

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_FORMS = {
    0: re.compile(rf"(?P<a>-?{_NUMBER})"),
    1: re.compile(rf"(?:(?P<a>{_NUMBER}) *\*? *)?(?P<variable>[nk])(?: */ *(?P<b>{_NUMBER}))?"),
    -1: re.compile(rf"(?P<a>{_NUMBER}) */ *(?P<variable>[nk])"),
}
_SMALLEST, _LARGEST = 1e-9, 1e9


@dataclass(frozen=True)
class Formula:
    """factor x variable ** power / divisor"""

    factor: float
    variable: str | None
    power: int
    divisor: float

    def value(self, n: int, k: int) -> float:
        return self.factor * float(n if self.variable == "n" else k) ** self.power / self.divisor


@functools.cache
def parse_formula(text: str) -> Formula:
    for power, form in _FORMS.items():
        if match := form.fullmatch(text):
            parts = match.groupdict()
            factor, divisor = float(parts["a"] or 1), float(parts.get("b") or 1)
            if not all(_SMALLEST <= abs(x) <= _LARGEST for x in (factor or 1, divisor)):
                raise ValueError(f"{quoted(text)} is out of range: use numbers from 1e-9 to 1e9")
            return Formula(factor, parts.get("variable"), power, divisor)
    raise ValueError(f"{quoted(text)} is neither a number nor a form such as 2n/15, k/2 or 1/k")
