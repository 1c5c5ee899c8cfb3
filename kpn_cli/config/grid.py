"""From methods whose parameters are lists to one method for each combination of values."""

import functools
import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import ValidationError

from kpn_cli.config.methods import (
    ALGORITHMS,
    BUILT_IN,
    Method,
    Setting,
    StoredMethod,
    as_number,
    model_class,
)
from kpn_cli.errors import Argument, KpnError, Note, quoted, suggestion

Keys = dict[str, Any]

MOST_SETTINGS = 10_000
# k is an axis of its own, and the other holds a distribution's parameters in a manifest.
_NO_AXES = ("k", "parameters")


class GridError(Exception):
    """A mistake at `location` within `methods`: a sentence, or pydantic's account of it."""

    def __init__(
        self, location: tuple[str, ...], problem: str | Note | ValidationError, kind: Any = None
    ):
        self.location, self.problem, self.kind = location, problem, kind


def values_of(key: str, value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) and key not in _NO_AXES else [value]


def expand(
    declared: Mapping[str, Keys], shared: Keys, ks: int, context: Mapping[str, Any]
) -> dict[str, Method]:
    """`shared` are the keys of `model`, and `ks` is the config's number of k."""
    methods: dict[str, Method] = {}
    left = MOST_SETTINGS
    for name, keys in declared.items():
        typed = {key: keys[key] for key in keys if keys[key] is not None or key not in _SELECTORS}
        if keys.get("variant_of") and not name.startswith(f"{keys['variant_of']}:"):
            raise GridError((name, "variant_of"), "unknown key")
        kind = _parameters_class(name, typed, context["stored"])
        inherited = {
            key: shared[key] for key in shared if key in kind.inherited_keys() - set(typed)
        }
        axes = {key: values_of(key, value) for key, value in (inherited | typed).items()}
        typed_ks = len(typed["k"]) if isinstance(typed.get("k"), list | tuple) else 1
        size = math.prod(map(len, axes.values())) * (typed_ks if typed.get("k") else max(ks, 1))
        if (left := left - size) < 0:
            raise GridError(
                (name,),
                f"its {size:,} setting(s) take the grid past the limit of {MOST_SETTINGS:,}. "
                "Use fewer values",
            )
        for variant, method in _variants(name, kind, axes, typed, context):
            if variant in methods or (variant != name and variant in declared):
                raise GridError((name,), f"two methods are named {quoted(variant)}: rename one")
            methods[variant] = method
    return methods


_SELECTORS = ("algorithm", "select", "lists")
_ALSO_SELECTED = ("popular", "random", "lists")


def _parameters_class(name: str, keys: Keys, stored: bool) -> type[Method]:
    """Fills in `algorithm`, which `select` and `lists` imply. It alone then names the model."""
    if "algorithm" not in keys:
        if ("select" in keys) == ("lists" in keys):
            wanted = "give either `select`, such as `select: nearest`, or `lists`, or `algorithm`"
            near = [key for key in keys if "Did you mean" in suggestion(key, _SELECTORS)]
            typo = len(near) == 1 and near[0] not in _SELECTORS
            advice = f"unknown key. {suggestion(near[0], _SELECTORS)}" if typo else wanted
            raise GridError((name, *near[:typo]), advice)
        select = keys.get("select", "lists")
        keys["algorithm"] = select if select in _ALSO_SELECTED else "neighborhood"
    algorithm = keys["algorithm"]
    if not isinstance(algorithm, str):
        raise GridError((name, "algorithm"), "it takes one value. Give each algorithm a method")
    if keys.get("select") == algorithm and algorithm in _ALSO_SELECTED:
        del keys["select"]
    if algorithm in ALGORITHMS:
        return model_class(algorithm).Parameters
    if stored:
        return StoredMethod
    advice = suggestion(algorithm, ALGORITHMS)
    problem = Note(
        f"{quoted(algorithm)} is unknown. {advice} Load a plug-in with ", Argument("plugin")
    )
    raise GridError((name, "algorithm"), problem)


def _variants(
    name: str,
    kind: type[Method],
    axes: dict[str, list[Any]],
    typed: Keys,
    context: Mapping[str, Any],
) -> Iterator[tuple[str, Method]]:
    """A key drops out of the combinations in which it means nothing, but must count in one."""
    found: dict[str, Method] = {}
    never_used = set(typed)
    for key, values in axes.items():
        if not values or len(set(map(spelt, values))) < len(values):
            raise GridError((name, key), "give one or more values, each once")
    if context["stored"]:
        # A stored method has one value for each key, even where that value is a list.
        axes = {key: [value] for key, value in typed.items()}
    for combination in itertools.product(*axes.values()):
        keys = dict(zip(axes, combination, strict=True))
        unused = kind.unused_keys(keys)
        keys = {key: keys[key] for key in keys if key not in unused}
        never_used &= unused
        variant = variant_name(name, {key: spelt(keys[key]) for key in keys if len(axes[key]) > 1})
        keys |= {} if variant == name else {"variant_of": name}
        try:
            found[variant] = kind.model_validate(keys, context=context)
        except ValidationError as error:
            if not context["stored"] or typed["algorithm"] in BUILT_IN:
                raise GridError((name,), error, (kind, keys)) from None
            # The plug-in's parameters have changed since the run.
            found[variant] = StoredMethod.model_validate(keys, context=context)
    for key in () if context["stored"] else sorted(never_used):
        described = [
            f"{one}: {spelt(typed[one])}" for one in ("select", "similarity") if one in typed
        ]
        beside = ", ".join(described) or f"algorithm: {typed['algorithm']}"
        raise GridError((name,), f"`{key}` has no meaning with `{beside}`: remove it")
    if len({method.model_dump_json() for method in found.values()}) < len(found):
        raise GridError((name,), "two of its values are equal: give each once")
    return iter(found.items())


def spelt(value: Any) -> str:
    """As YAML has it. A file's values are still the text that was typed."""
    return (
        "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    )


def variant_name(family: str, values: Mapping[str, str]) -> str:
    return family + "".join(f":{key}={value}" for key, value in values.items())


@functools.lru_cache(2 * MOST_SETTINGS)
def values_in(name: str, family: str) -> Mapping[str, str]:
    """The reverse of `variant_name`."""
    parts = (part.partition("=") for part in name[len(family) :].split(":")[1:])
    return {key: value for key, _, value in parts}


def stepped(setting: Setting, key: str, direction: int) -> list[Any]:
    """The values of the key's range beyond the setting's, the nearest first. 1 is upward."""
    if (start := setting.value_of(key)) is None:
        return []
    values = setting.parameters.ranges[key][::direction]
    return [value for value in values if direction * (as_number(value) - start) > 0]


def family_of(name: str, methods: Mapping[str, Method]) -> str:
    """The NAME in `NAME:key=value:...`."""
    families = {method.variant_of or known for known, method in methods.items()}
    family = max((f for f in families if f"{name}:".startswith(f"{f}:")), key=len, default=None)
    if family is None:
        advice = suggestion(name.partition(":")[0], sorted(families))
        raise KpnError(f"the config has no method {quoted(name)}. {advice}")
    return family


def method_named(name: str, methods: Mapping[str, Method]) -> tuple[Method, Keys, Keys]:
    """For `NAME:key=value:...`: one of NAME's variants, its other keys, and those of the name."""
    family = family_of(name, methods)
    keys: Keys = {}
    for part in name[len(family) :].split(":")[1:]:
        key, equals, value = (text.strip() for text in part.partition("="))
        if not equals or key in keys or key in ("algorithm", "variant_of"):
            raise KpnError(
                f"{quoted(part)} in {quoted(name)} should be a parameter with its value, given "
                "once, as in EASE:l2=300."
            )
        keys[key] = None if value == "null" else value
    variants = [
        known for known, method in methods.items() if (method.variant_of or known) == family
    ]
    # A variant lacks a key that means nothing in it, as `svd_factors` does beside `svd: 0`.
    fixed = {
        key: getattr(methods[variant], key)
        for variant in variants
        for key in (methods[variant].model_fields_set & methods[variant].ranges.keys())
        - values_in(variant, family).keys()
    }

    def differences(variant: str) -> int:
        named = values_in(variant, family)
        return sum(spelt(keys[key]) != named[key] for key in named.keys() & keys.keys())

    for variant in sorted(variants, key=differences):
        method, named = methods[variant], values_in(variant, family).keys()
        values = fixed | method.model_dump(mode="json", by_alias=True, exclude_unset=True)
        unused = method.unused_keys(values | keys)
        # A key may be left out where it means nothing, or its default is among its values.
        dump = method.model_dump(by_alias=True, exclude_defaults=True)
        if not (named - keys.keys() - unused) & {*dump, *dict(dump.get("parameters", ()))}:
            values = {key: values[key] for key in values if key not in unused}
            return method, values | {"variant_of": family}, keys
    raise KpnError(
        f"{quoted(family)} has {len(variants):,} variants. Give a value for each key that varies, "
        f"as in {quoted(variants[0], 200)}."
    )
