"""Another tool's lists, read from a file and scored like kpn's own."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kpn_cli._kernels.csr import CSR, starts_of
from kpn_cli.config.base import ConfigPath
from kpn_cli.config.methods import Setting
from kpn_cli.data.ids import Ids
from kpn_cli.data.interactions import Interactions
from kpn_cli.data.list_files import read_lists
from kpn_cli.models.baselines import Ordered, by_rank
from kpn_cli.models.interface import Fitted, Model
from kpn_cli.ranking.matrices import lists_of
from kpn_cli.ranking.top_n import Lists, rankings_of


def file_for(path: Path, seed: int) -> Path:
    return Path(str(path).replace("{seed}", str(seed)))


class GivenLists(Model):
    """Another tool's lists, read from a file."""

    class Parameters(Ordered):
        lists: ConfigPath

    @classmethod
    def group_of(cls, setting: Setting) -> Any:
        return setting.parameters.scoring

    def fit(self, train: Interactions, settings: Sequence[Setting]) -> Fitted:
        return _Aligned(train, settings)


class _Aligned:
    """The lists without what kpn's own could not hold. Later items move up. A visitor has none."""

    def __init__(self, train: Interactions, settings: Sequence[Setting]) -> None:
        self._path = file_for(settings[0].parameters.lists, train.catalog.seed)
        self._rankings = rankings_of([one.parameters for one in settings], train, {})
        given = read_lists(self._path)
        user_ids, item_ids = Ids(train.user_ids), Ids(train.catalog.ids, train.catalog.names)
        user_ids.refuse_misspelt(given.user_ids, f"users in {self._path}")
        item_ids.refuse_misspelt(given.item_ids, f"items in {self._path}")
        users = user_ids.numbers_of(given.user_ids)[given.users]
        items = item_ids.numbers_of(given.item_ids)[given.items]
        known = np.flatnonzero((users >= 0) & (items >= 0))
        order = known[np.lexsort((given.ranks[known], users[known]))]
        starts = starts_of(np.bincount(users[order], minlength=len(train)))
        lists = CSR(starts, items[order].astype(np.uint32), np.zeros(len(order)))
        rated = train.excluded.find(lists) >= 0
        self._lists = by_rank(*lists.only(~rated)[:2])
        self.notes = [
            f"{self._path.name}: of {len(users):,} listed items, {rated.sum():,} were rated in "
            f"training, {((users >= 0) & (items < 0)).sum():,} are unknown and "
            f"{(users < 0).sum():,} are for unknown users. These are left out. "
            f"{(self._lists.sizes == 0).sum():,} of {len(train):,} users have no list."
        ]

    def top_n(self, histories: Interactions, n: int) -> Lists:
        known = histories.numbers >= 0
        lists = self._lists.select(histories.numbers[known]).spread(known)
        return lists_of(lists, histories, self._rankings, n)

    def obstacle(self, setting: int) -> str:
        return f"{self._path} holds no unrated item of this split for any of its users"
