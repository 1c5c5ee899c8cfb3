"""What a search has tried so far, on disk. A search repeats exactly, so it resumes by replaying."""

import base64
import contextlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli.config.methods import Setting
from kpn_cli.experiment.trials import Part, Trial


class Outcome(NamedTuple):
    """A setting's trial on each cut, and the goal's metric for each of their users in turn."""

    trials: list[Trial]
    by_user: NDArray[Any]


class Journal:
    """A line of JSON for each setting. One that a kill cut short is passed over."""

    def __init__(self, path: Path) -> None:
        self._path, self._entries = path, {}
        for line in path.read_bytes().splitlines() if path.exists() else ():
            with contextlib.suppress(ValueError, TypeError):
                *key, trials, by_user = json.loads(line)
                self._entries[tuple(key)] = trials, np.frombuffer(base64.b64decode(by_user))

    def read(self, settings: Sequence[Setting], on_everyone: bool) -> dict[Setting, Outcome]:
        found = {}
        for one in settings:
            if entry := self._entries.get((*one.key, on_everyone)):
                trials = [
                    Trial(one, Part(*part), {(metric, l): value for metric, l, value in figures})
                    for part, figures in entry[0]
                ]
                found[one] = Outcome(trials, entry[1])
        return found

    def write(
        self, outcomes: Mapping[Setting, Outcome], on_everyone: bool
    ) -> Mapping[Setting, Outcome]:
        with self._path.open("a", encoding="ascii") as file:
            for one, (trials, by_user) in outcomes.items():
                figures = [(t.part, [(*key, v) for key, v in t.metrics.items()]) for t in trials]
                values = base64.b64encode(by_user.tobytes()).decode()
                file.write(f"\n{json.dumps([*one.key, on_everyone, figures, values])}")
        return outcomes
