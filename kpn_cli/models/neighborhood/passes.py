"""Which settings can share one choice of neighbours and one pass over their ratings."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli.config.methods import Setting
from kpn_cli.models.neighborhood.parameters import Parameters
from kpn_cli.models.neighborhood.selection import ranks_needed
from kpn_cli.models.neighborhood.sums import Sizes
from kpn_cli.models.neighborhood.weights import EVERYONE


class Pass(NamedTuple):
    """`settings[i, j]` is the setting with the i-th of the `ks` and the j-th of the `variants`.

    The variants differ from `method` only after scoring.
    """

    method: Parameters
    ks: NDArray[np.int64]
    variants: Sequence[Parameters]
    settings: NDArray[np.int64]

    @property
    def by_item(self) -> bool:
        return self.method.orientation == "item"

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
    def sizes(self) -> Sizes:
        if self.by_item and not self.method.draw:
            # Its neighbours are those of its one k, so all of a user's rows count.
            return Sizes(np.array([EVERYONE]), False)
        return Sizes(self.ks, self.method.scope != "fixed")


def plan_passes(settings: Sequence[Setting]) -> list[Pass]:
    """Passes that rank deepest come first, so that the others can reuse their ranks."""
    settings_by_k: dict[tuple[Parameters, int], dict[int, int]] = {}
    for setting, (_, k, method) in enumerate(settings):
        chooses_anew = not method.draw and (
            method.depends_on("k") or method.decorrelate or method.orientation == "item"
        )
        settings_by_k.setdefault((method, k if chooses_anew else 0), {})[k] = setting

    shared: dict[tuple[Parameters, tuple[int, ...]], list[list[int]]] = {}
    for by_k in settings_by_k.values():
        ks = tuple(sorted(by_k))
        scoring = settings[by_k[ks[0]]].parameters.scoring
        shared.setdefault((scoring, ks), []).append([by_k[k] for k in ks])

    passes = [
        Pass(
            method,
            np.array(ks),
            [settings[column[0]].parameters for column in columns],
            np.column_stack(columns),
        )
        for (method, ks), columns in shared.items()
    ]
    return sorted(passes, key=lambda one: -ranks_needed(one.method, one.to_choose))
