"""Which settings can share one choice of neighbours and one pass over their ratings."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli.config.experiment import Setting
from kpn_cli.config.methods import Method
from kpn_cli.models.neighborhood.selection import ranks_needed
from kpn_cli.models.neighborhood.sums import Cuts
from kpn_cli.models.neighborhood.weights import EVERYONE


class Pass(NamedTuple):
    """`slots[i, j]` numbers the setting with the i-th of the `ks` and the j-th of the `signs`."""

    method: Method
    ks: NDArray[np.int64]
    signs: NDArray[np.float64]
    slots: NDArray[np.int64]

    @property
    def draws_per_item(self) -> bool:
        """Whether no single order of a user's candidates can serve every item."""
        return self.method.scope == "per_prediction" and self.method.by_rank

    @property
    def to_choose(self) -> int:
        """The number of neighbours to choose."""
        if self.method.scope == "per_prediction" and not self.draws_per_item:
            return EVERYONE
        return self.method.draw or int(self.ks[-1])

    @property
    def cuts(self) -> Cuts:
        return Cuts(self.ks, self.method.scope != "fixed" and not self.draws_per_item)


def plan_passes(methods: Mapping[str, Method], settings: Sequence[Setting]) -> list[Pass]:
    """Passes that rank deepest come first, so that the others can reuse their ranks."""
    slots_by_k: dict[tuple[str, int], dict[int, int]] = {}
    for slot, (name, k) in enumerate(settings):
        draws_anew = methods[name].depends_on("k") and not methods[name].draw
        slots_by_k.setdefault((name, k if draws_anew else 0), {})[k] = slot

    directions: dict[tuple[Method, tuple[int, ...]], list[tuple[float, list[int]]]] = {}
    for (name, _), slots in slots_by_k.items():
        method = methods[name].model_copy(update={"k": None})
        # Only a vote's sums differ between the two directions.
        if method.combiner != "vote":
            method = method.model_copy(update={"recommend": "most_liked"})
        sign, ks = methods[name].sign, tuple(sorted(slots))
        directions.setdefault((method, ks), []).append((sign, [slots[k] for k in ks]))

    passes = []
    for (method, ks), shared in directions.items():
        signs, columns = zip(*shared, strict=True)
        passes.append(Pass(method, np.array(ks), np.array(signs), np.column_stack(columns)))
    return sorted(passes, key=lambda one: -ranks_needed(one.method, one.to_choose))
