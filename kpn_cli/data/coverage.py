"""Which share of the later rows each task can judge a list by."""

from collections.abc import Mapping

import numpy as np

from kpn_cli.data.orders import has_orders
from kpn_cli.data.ratings import Ratings, numbers_in


def coverage(earlier: Ratings, later: Ratings, guests: Ratings | None) -> dict[str, int]:
    """Counts the later rows above 0. All but `rows` are of items that have an earlier row."""
    counts = dict.fromkeys(("rows", "new", "repeated", "visitors", "in_baskets"), 0)
    for rows in filter(None, (later, guests)):
        is_known = (numbers_in(earlier.item_ids, rows.item_ids) >= 0)[rows.items] & (
            rows.values > 0
        )
        of_users = is_known & (numbers_in(earlier.user_ids, rows.user_ids) >= 0)[rows.users]
        repeated, orders = is_known & earlier.has_pairs_of(rows), rows.order_numbers()
        in_baskets = is_known & (np.bincount(orders, is_known)[orders] > 1)
        found = {
            "rows": rows.values > 0,
            "new": of_users & ~repeated,
            "repeated": repeated,
            "visitors": is_known & ~of_users,
            "in_baskets": in_baskets & (rows is later or has_orders(rows)),
        }
        counts = {key: counts[key] + int(np.count_nonzero(found[key])) for key in counts}
    return counts


def covered(counts: Mapping[str, int], task: str) -> str:
    """In words, with the tasks that cover the rest."""
    share = {key: count / max(counts["rows"], 1) for key, count in counts.items()}
    of_users = share["new"] + share["repeated"]
    own = {"new": share["new"], "next": of_users, "basket": share["in_baskets"]}[task]
    rest = {
        f"`task: next` also covers the {share['repeated']:.0%} that repeat an earlier row.": (
            task == "new" and share["repeated"]
        ),
        f"`task: basket` is for the {share['visitors']:.0%} by guests and new users.": (
            task != "basket" and share["visitors"]
        ),
        f"`task: next` covers the {of_users:.0%} by known users, in orders of any size.": (
            task == "basket" and of_users
        ),
    }
    start = f"`task: {task}` covers {own:.0%} of the {counts['rows']:,} later rows."
    return " ".join([start, *(text for text, size in rest.items() if size >= 0.005)])
