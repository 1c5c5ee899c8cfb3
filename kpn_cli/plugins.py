"""Other people's models, distributions and metrics. A config can name them, but never load one."""

import dataclasses
import functools
import hashlib
import inspect
import re
import sys
import traceback
import types
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import cloudpickle

from kpn_cli.config.distributions import DISTRIBUTIONS, Distribution
from kpn_cli.config.experiment import Config
from kpn_cli.config.methods import ALGORITHMS, Method, model_class
from kpn_cli.errors import Argument, KpnError, quoted
from kpn_cli.metrics.registry import METRICS, Metric
from kpn_cli.models.interface import Model

ENTRY_POINTS = "kpn.plugins"

_BUILT_IN = {*ALGORITHMS, *DISTRIBUTIONS, *METRICS, "nearest", "furthest", "empirical", "uniform"}
_source_hashes: dict[str, str] = {}


def register(name: str, thing: type[Model] | Distribution | Metric) -> None:
    """Lets configs name a model as `algorithm`, a distribution as `select`, or a metric."""
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,49}", name):
        raise KpnError(f"a plug-in's name is a word such as my_model, not {quoted(name)}.")
    if name in _BUILT_IN:
        raise KpnError(f"{quoted(name)} is one of kpn's own names. Choose another.")
    code: Any
    if isinstance(thing, Distribution):
        fields = model_class("neighborhood").Parameters.model_fields
        for key in {one.alias or key for key, one in fields.items()} & {*thing.parameters}:
            raise KpnError(
                f"{name}: {quoted(key)} is already a method's key. Rename that parameter."
            )
        DISTRIBUTIONS[name], code = thing, thing.log_density
    elif isinstance(thing, Metric):
        # A run's metrics must follow from its config alone.
        METRICS[name], code = dataclasses.replace(thing, by_default=False), thing.compute
    elif (
        isinstance(thing, type)
        and issubclass(thing, Model)
        and issubclass(thing.Parameters, Method)
    ):
        for missing in sorted(thing.__abstractmethods__):
            raise KpnError(f"{name} lacks the method `{missing}`.")
        ALGORITHMS[name] = code = thing
    else:
        raise KpnError(
            f"{name}: register a subclass of api.Model or api.ScoringModel, an api.Distribution "
            f"or an api.Metric, not {quoted(thing)}."
        )
    while isinstance(code, functools.partial):
        code = code.func
    file = getattr(inspect.getmodule(code), "__file__", None)
    # What was typed into a notebook has no file.
    source = Path(file).read_bytes() if file else cloudpickle.dumps(code)
    _source_hashes[name] = hashlib.sha256(source).hexdigest()


def load_file(path: Path) -> None:
    name = f"kpn_plugin_{hashlib.sha256(bytes(path.resolve())).hexdigest()[:12]}"
    source, module = path.read_bytes(), types.ModuleType(name)
    module.__file__, sys.modules[name] = str(path), module
    # A cluster's workers lack the file, so its code travels with the fitted model.
    cloudpickle.register_pickle_by_value(module)
    try:
        exec(compile(source, path, "exec"), vars(module))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(path)]
        raise KpnError(f"{path}{''.join(lines[-1:])}: {type(error).__name__}: {error}") from None


@functools.cache
def load_installed() -> None:
    from importlib.metadata import entry_points

    for entry in entry_points(group=ENTRY_POINTS):
        try:
            entry.load()
        except Exception as error:
            raise KpnError(f"the installed plug-in {entry.value} fails: {error!r}") from None


def sources_of(methods: Iterable[Method], metrics: Iterable[str | None] = ()) -> dict[str, str]:
    """The hash of each plug-in that is among them."""
    names = {name for m in methods for name in (m.algorithm, getattr(m, "select", None))}
    return {
        name: _source_hashes[name] for name in sorted(_source_hashes.keys() & {*names, *metrics})
    }


def used_by(config: Config) -> dict[str, dict[str, Any]]:
    """For a manifest: each plug-in's hash, and what a report must know of a metric."""
    metrics = [*(config.metrics or ()), config.tune.metric if config.tune else None]
    used: dict[str, dict[str, Any]] = {}
    for name, source in sources_of(config.methods.values(), metrics).items():
        used[name] = {"sha256": source}
        if metric := METRICS.get(name):
            used[name] |= {"title": metric.title, "lower_is_better": metric.lower_is_better}
    return used


def describe_stored(used: dict[str, dict[str, Any]]) -> None:
    """Lets a run's stored values be reported without the plug-ins that computed them."""

    def not_loaded(_: Any) -> Any:
        raise KpnError("a metric's plug-in is not loaded. Load it with ", Argument("plugin"), ".")

    for name, entry in used.items():
        if "title" in entry and name not in METRICS:
            METRICS[name] = Metric(
                entry["title"], not_loaded, lower_is_better=entry["lower_is_better"]
            )
