"""Ratings from a column of events, such as view and purchase."""

import numpy as np
from numpy.typing import NDArray

from kpn_cli.config.datasets import Events
from kpn_cli.data.reading.table import Table
from kpn_cli.data.reading.values import read_ids
from kpn_cli.errors import KpnError, quoted

MOST_LISTED = 20


def event_weights(table: Table, keys: Events) -> NDArray[np.float64]:
    events, codes = read_ids(table, "event")
    weights = np.array([keys.weights.get(event, np.nan) for event in events]) + 0.0
    if missing := [event for event in events if event not in keys.weights]:
        listed = ", ".join(map(quoted, missing[:MOST_LISTED]))
        more = f" and {len(missing) - MOST_LISTED:,} more" if missing[MOST_LISTED:] else ""
        raise KpnError(
            f"{table.describe('event', int(np.isnan(weights)[codes].argmax()))} has no weight. "
            f"Add {listed}{more} to `events.weights`."
        )
    return weights[codes]
