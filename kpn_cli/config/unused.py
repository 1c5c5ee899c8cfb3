"""Keys that are valid alone, but that the rest of a config would leave without effect."""

import logging

from kpn_cli.config.experiment import Config, SplitSpec
from kpn_cli.config.methods import Model, unused_keys

log = logging.getLogger(__name__)


def check_keys_are_used(config: Config, own_datasets: bool) -> None:
    """Raises ValueError. Where a shared config merely meets other data or methods, it warns."""
    methods = config.methods
    with_neighbors = [method for method in methods.values() if method.has_neighbors]
    usual = Model().model_dump(by_alias=True)
    for key, value in config.model.model_dump(by_alias=True).items():
        if value != usual[key] and all(key in unused_keys(m.select) for m in methods.values()):
            _report(f"no method has a use for `model.{key}`", refuse=bool(with_neighbors))

    if all(dataset.train for dataset in config.datasets):
        usual, given = dict(SplitSpec()), dict(config.split)
        # With tuning, `kind` and `by` still shape the validation part.
        for key in ("test_fraction",) if config.tune else ("kind", "test_fraction", "by"):
            if given[key] != usual[key]:
                problem = f"`split.{key}` has no effect on data that is given as `train` and `test`"
                _report(problem, refuse=own_datasets)

    if config.tune and not with_neighbors:
        raise ValueError("`tune` picks k, but no method has neighbours")
    for name, method in methods.items():
        if config.tune and method.k and not method.has_neighbors:
            _report(f"with `tune`, {name} appears at the baseline's k, not its own `k`", True)


def _report(problem: str, refuse: bool) -> None:
    if refuse:
        raise ValueError(f"{problem}: remove it")
    log.warning(f"Note that {problem}.")
