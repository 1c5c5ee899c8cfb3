"""The configs that come with kpn."""

from importlib import resources

from kpn_cli.errors import KpnError, quoted, suggestion

_BUILTINS = resources.files("kpn_cli") / "configs"


def builtin_names() -> list[str]:
    names = (file.name for file in _BUILTINS.iterdir())
    return sorted(name.removesuffix(".yaml") for name in names if name.endswith(".yaml"))


def builtin_text(name: str) -> str:
    if name not in builtin_names():
        raise KpnError(f"{quoted(name)} is no built-in config. {suggestion(name, builtin_names())}")
    return (_BUILTINS / f"{name}.yaml").read_text(encoding="utf-8")
