"""From a file, a built-in's name or a mapping to a checked config, or to a short message."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from kpn_cli.config.builtin import builtin_names, builtin_text
from kpn_cli.config.datasets import KNOWN_NAMES, DatasetSpec
from kpn_cli.config.distributions import DISTRIBUTIONS
from kpn_cli.config.document import Document, Location, parse_yaml
from kpn_cli.config.experiment import Config, shared_keys
from kpn_cli.config.grid import GridError, expand, method_named
from kpn_cli.config.methods import ALGORITHMS, Setting, model_class
from kpn_cli.config.splits import SplitSpec
from kpn_cli.errors import Argument, KpnError, Note, quoted, suggestion
from kpn_cli.files import expanded, utf8_of

ConfigSource = str | Path | Mapping[str, Any]

log = logging.getLogger(__name__)

_FILE_KEYS = ("header", "separator", "quotes", "decimal", "encoding", "sheet", "member", "layout")
_DATA = Argument("data")
_BUILT_IN = "the built-in config"
_LARGEST_FILE = 1_000_000


def load_config(
    source: ConfigSource,
    datasets: Sequence[str | DatasetSpec] = (),
    seeds: Sequence[int] = (),
    to_run: bool = True,
    task: str | None = None,
) -> Config:
    """`datasets`, `seeds` and `task` replace the config's.

    A dataset's name means the config's own, or a known one. A file that replaces the config's one
    dataset keeps those of its keys that it does not set.
    A config that is not `to_run`, but to fit a model, needs no list lengths and no k.
    """
    document, folder = _document(source)
    if not isinstance(document.content, dict):
        raise KpnError(
            f"{document.origin} is no config: expected keys such as `methods:`. Give ratings with ",
            _DATA,
            ".",
        )
    keys = dict(document.content)
    if not isinstance(source, Mapping):
        keys.setdefault("name", Path(source).stem)
    replaced = {
        "datasets": [_declared_dataset(keys, d, folder) for d in datasets],
        "seeds": list(seeds),
        "task": task,
    }
    for key, values in replaced.items():
        if values:
            keys[key] = values
            document.lines = {at: line for at, line in document.lines.items() if key not in at[:1]}
    if to_run and keys.get("task") != "next":
        keys = _without_models_of_orders(keys, is_told=not document.origin.startswith(_BUILT_IN))
    try:
        config = Config.of(keys, folder)
        if to_run:
            _check_complete(config)
        _check_keys_are_used(config, has_its_datasets=not datasets)
        return config
    except ValidationError as error:
        raise KpnError(_describe(error, Config, (), document)) from None
    except GridError as error:
        raise KpnError(
            _describe(error.problem, error.kind, ("methods", *error.location), document)
        ) from None
    except ValueError as error:
        raise KpnError(f"{document.origin}: {error}.") from None


def setting_named(config: Config, name: str, k: int) -> Setting:
    """`name` may give any values to a method's parameters: EASE:l2=300, or k-NN:k=50."""
    if name in config.methods:
        return config.setting(name, k)
    method, values, keys = method_named(name, config.methods)
    if keys.get("k") and k:
        raise KpnError(f"{quoted(name)} gives k, so leave out ", Argument("k"), ".")
    del values["variant_of"]
    values |= dict(values.pop("parameters", ())) | keys
    try:
        (method,) = expand({name: values}, config.defaults, 1, {"stored": False}).values()
    except GridError as error:
        problem = _describe(error.problem, error.kind, error.location, Document(""))
        raise KpnError(Argument("method"), ": ", problem) from None
    return Setting(name, k, method)


def _without_models_of_orders(keys: dict[str, Any], is_told: bool) -> dict[str, Any]:
    """So that one config serves every task. What is malformed is left for the usual checks."""
    methods = keys.get("methods")
    left_out = [
        name
        for name, method in (methods.items() if isinstance(methods, dict) else ())
        if isinstance(method, dict) and (algorithm := str(method.get("algorithm"))) in ALGORITHMS
        if model_class(algorithm).Parameters.reads_orders
    ]
    if not (methods and left_out):
        return keys
    reason = (
        f"Only `task: next` may list what a user has had, as {' and '.join(map(str, left_out))}"
    )
    reason += " would."
    if len(left_out) == len(methods) or keys.get("baseline") in left_out:
        raise KpnError(f"{reason} Give that key, or ", Argument("task", "next"), ".")
    if is_told:
        log.info(f"{reason} This run leaves that out.")
    return keys | {"methods": {name: methods[name] for name in methods if name not in left_out}}


def _check_complete(config: Config) -> None:
    if not config.list_lengths:
        raise ValueError("list_lengths: this key is required")
    if not config.k and any(method.uses_k and not method.k for method in config.methods.values()):
        raise ValueError(
            "k: this key is required, since a method has neighbours and no k of its own"
        )


def _check_keys_are_used(config: Config, has_its_datasets: bool) -> None:
    """Raises ValueError. Where a shared config merely meets other data or methods, it warns."""

    def report(problem: str, refuse: bool = True) -> None:
        if refuse:
            raise ValueError(f"{problem}: remove it")
        log.warning(f"Note that {problem}.")

    methods = config.methods.values()
    used = {
        key
        for m in methods
        for key in m.inherited_keys() - m.unused_keys(m.model_dump(exclude_unset=True))
    }
    for key in config.model.keys() - used:
        if config.model[key] != shared_keys()().model_dump(by_alias=True)[key]:
            report(f"no method has a use for `model.{key}`", any(m.scope for m in methods))

    # With tuning, `kind` and `by` still shape the validation part.
    for key in ("test_fraction",) if config.picks else ("kind", "test_fraction", "by"):
        if (
            all(d.is_split for d in config.datasets)
            and dict(config.split)[key] != dict(SplitSpec())[key]
        ):
            report(
                f"`split.{key}` has no effect on data that is given as `train` and `test`",
                has_its_datasets,
            )

    if config.picks:
        if all(method.algorithm == "lists" for method in methods):
            raise ValueError("other tools' lists cannot be tried on a validation part")
        if (
            config.tune
            and len(config.families) == len(methods)
            and not any(m.uses_k or (config.search and m.main_keys) for m in methods)
        ):
            raise ValueError("`tune` has nothing to pick: no method has a k, or several values")
        for name, method in config.methods.items():
            if method.k and not method.uses_k:
                report(f"where settings are picked, {name} has no use for its own `k`")
            if method.algorithm == "lists" and method.variant_of:
                raise ValueError(f"kpn cannot pick among the `lists` of {method.variant_of}")


def _document(source: ConfigSource) -> tuple[Document, Path]:
    if isinstance(source, Mapping):
        return Document("the config", dict(source)), Path()
    if not isinstance(source, str | Path):
        raise KpnError(f"a config is a name, a path or a mapping, not a {type(source).__name__}.")
    path = expanded(source)
    if path.exists() and not path.is_dir():
        with path.open("rb") as file:
            data = file.read(_LARGEST_FILE + 1)
        if len(data) > _LARGEST_FILE:
            raise KpnError(f"{path} is too large for a config. Give ratings with ", _DATA, ".")
        if not (text := utf8_of(data)):
            raise KpnError(f"{path} is not a config in UTF-8 text. Give ratings with ", _DATA, ".")
        # A config that comes through a pipe lies in no folder.
        return parse_yaml(text[0].decode(), str(path)), path.parent if path.is_file() else Path()
    if str(source) not in builtin_names():
        hint = suggestion(path.stem, builtin_names())
        raise KpnError(f"{source} is neither a file nor a built-in config. {hint}")
    return parse_yaml(builtin_text(str(source)), f"{_BUILT_IN} {source}"), Path()


def _declared_dataset(keys: dict[str, Any], wanted: str | DatasetSpec, folder: Path) -> Any:
    listed = keys.get("datasets")
    entries = listed if isinstance(listed, list) else [listed]
    declared = {str(entry.get("name")): entry for entry in entries if isinstance(entry, dict)}
    if isinstance(wanted, DatasetSpec):
        return _with_keys_of(entries, wanted, folder)
    if wanted not in (names := [*declared, *KNOWN_NAMES]):
        raise KpnError(
            f"{quoted(wanted)} is neither one of the config's datasets nor a known one. "
            f"{suggestion(wanted, names)} Give a file with ",
            _DATA,
            ".",
        )
    return declared.get(wanted, wanted)


def _with_keys_of(entries: list[Any], spec: DatasetSpec, folder: Path) -> DatasetSpec:
    given = spec.model_dump(exclude_unset=True)
    kept: dict[str, Any] = {}
    for entry in filter(lambda entry: isinstance(entry, dict), entries):
        left_out = {"name", "path", "train", "test", *(_FILE_KEYS if spec.is_frame else ())}
        kept |= {key: value for key, value in entry.items() if key not in left_out}
    if isinstance(items := kept.get("items"), dict) and isinstance(items.get("path"), str):
        kept["items"] = items | {"path": folder / expanded(items["path"])}
    if isinstance(columns := kept.get("columns"), dict) and "columns" in given:
        kept["columns"] = {role: columns[role] for role in columns if role not in given["columns"]}
        given["columns"] |= kept["columns"]
    names = [key for key in kept if key not in given or (key == "columns" and kept[key])]
    listed = ", ".join(f"`{key}`" for key in names)
    if names and len(entries) > 1:
        log.warning(f"{spec.name}: Read without the {listed} of the config's several datasets.")
        return spec
    if names:
        log.warning(f"{spec.name}: Read with the {listed} of the config's dataset.")
    return DatasetSpec.checked(kept | given) if names else spec


def _describe(
    error: str | Note | ValidationError, section: Any, start: Location, document: Document
) -> Note:
    """`section` is what was checked at `start`: a class, or a method's class and its keys."""
    if not isinstance(error, ValidationError):
        return _message(document, start, error)
    # A misspelt key also shows as a missing one; the misspelling is the cause.
    problem = min(error.errors(), key=lambda problem: problem["type"] == "missing")
    location, kind, value = (*start, *problem["loc"]), problem["type"], problem["input"]
    if location[:1] == ("relevant",):
        location, text = (
            location[:1],
            f"{quoted(value)} should be positive, all, above_mean or a number",
        )
    elif kind == "extra_forbidden":
        valid = _valid_keys(section, problem["loc"][:-1])
        text = f"unknown key. {suggestion(location[-1], valid)}"
    elif kind == "missing":
        text = "this key is required"
    elif kind == "value_error":
        text = str(problem["ctx"]["error"])
    else:
        expected = {
            "model_type": "should be keys with values, such as {key: value}",
            "dict_type": "should be names, each with its keys"
            if location == ("methods",)
            else "should be keys with values, such as {key: value}",
            "tuple_type": "should be a list, such as [a, b]",
            "too_short": "should not be empty",
        }.get(kind, problem["msg"].removeprefix("Input ").split(", unable")[0])
        text = f"{'an empty value' if value is None else quoted(value)} {expected}"
    return _message(document, location, text)


def _message(document: Document, location: Location, text: str | Note) -> Note:
    key = ".".join(part for part in location if isinstance(part, str) and part != "[key]")
    where = "".join(f"{part}: " for part in (document.place(location), key) if part)
    return Note(where, text, "" if str(text).endswith((".", "?")) else ".")


def _valid_keys(section: Any, location: Location) -> list[str]:
    section, keys = section if isinstance(section, tuple) else (section, {})
    for part in location:
        if part in section.model_fields:
            inner = (
                shared_keys()
                if part == "model"
                else _section_in(section.model_fields[part].annotation)
            )
            section = inner or section
    valid = [field.alias or name for name, field in section.model_fields.items()]
    if (select := str(keys.get("select"))) in DISTRIBUTIONS:
        valid += DISTRIBUTIONS[select].parameters
    return [key for key in valid if key not in ("parameters", "variant_of")]


def _section_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_section_in, get_args(annotation))), None)
