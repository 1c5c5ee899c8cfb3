"""A row of a table: a name, and the trials whose figures stand beside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from kpn_cli.config.methods import Setting
from kpn_cli.experiment.trials import Trial
from kpn_cli.report.statistics import Values


def k_of(setting: Setting) -> int | None:
    """None where k changes nothing."""
    return setting.k if setting.parameters.uses_k else None


@dataclass(frozen=True, eq=False)
class Row:
    """A pick has one trial in each of the `seeds`. A method in a grid has one for each k."""

    name: str
    seeds: Sequence[int]
    trials: Sequence[Trial]

    def by_seed(self, metric: str, lengths: Sequence[int]) -> Values:
        """[seed, l]: the mean of a seed's trials. NaN if it has none, or one lacks the figure."""
        figures = [[t.metrics.get((metric, l), np.nan) for l in lengths] for t in self.trials]
        sums = np.zeros((len(self.seeds), len(lengths)))
        np.add.at(sums, self._seed_numbers, figures)
        return sums / self._counts

    @cached_property
    def _seed_numbers(self) -> NDArray[np.intp]:
        return np.array([self.seeds.index(trial.part.seed) for trial in self.trials])

    @cached_property
    def _counts(self) -> Values:
        counts = np.bincount(self._seed_numbers, minlength=len(self.seeds))
        return np.where(counts, counts, np.nan)[:, None]

    def mean(self, metric: str, l: int) -> float:
        return float(self.by_seed(metric, [l]).mean())

    @cached_property
    def key(self) -> tuple[tuple[int, str], ...]:
        """Equal for rows that hold the same settings in the same seeds."""
        return tuple((trial.part.seed, trial.setting.label) for trial in self.trials)

    @property
    def setting(self) -> Setting | None:
        """The one that all its trials share. Only then do the row's figures belong to a setting."""
        return self.trials[0].setting if len({name for _, name in self.key}) == 1 else None

    def is_all(self, algorithm: str) -> bool:
        return all(trial.setting.parameters.algorithm == algorithm for trial in self.trials)

    def label(self) -> str:
        return self.name if self.setting else f"{self.name}, mean of {len(self.trials)} picks"

    def per_setting(self) -> list["Row"]:
        """Itself if all seeds picked the same setting, and else a row for each seed."""
        if self.setting:
            return [self]
        return [Row(self.name, [trial.part.seed], [trial]) for trial in self.trials]

    def per_k(self) -> dict[int, "Row"]:
        ks = dict.fromkeys(trial.setting.k for trial in self.trials)
        return {
            k: Row(self.name, self.seeds, [t for t in self.trials if t.setting.k == k]) for k in ks
        }
