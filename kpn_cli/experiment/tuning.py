"""What the report picks by."""

import numpy as np
from numpy.typing import NDArray

CHOICE_METRICS = ("ndcg", "aggregate_diversity", "gini")
GOALS = ("accurate", "diverse")

Values = NDArray[np.float64]


def accurate_and_diverse(ndcg: Values, gini: Values, loss: float) -> tuple[int, int]:
    """The best nDCG; and the lowest Gini among those that lose at most that share of it.

    A tie goes to the better in the other measure, and then to the earlier.
    """
    ndcg, gini = np.nan_to_num(ndcg, nan=-1).round(12), np.nan_to_num(gini, nan=2).round(12)
    too_poor = ndcg < (1 - loss) * ndcg.max()
    return int(np.lexsort((gini, -ndcg))[0]), int(np.lexsort((-ndcg, gini, too_poor))[0])
