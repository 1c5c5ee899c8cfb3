"""The configs that come with kpn."""

from pathlib import Path

from kpn_cli.errors import KpnError, quoted, suggestion

_PACKAGE = Path(__file__).parents[1]
# A wheel has configs/ inside the package. A checkout has it beside the package.
_BUILTINS = (_PACKAGE if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent) / "configs"


def builtin_names() -> list[str]:
    return sorted(file.stem for file in _BUILTINS.glob("*.yaml"))


def builtin_text(name: str) -> str:
    if name not in builtin_names():
        raise KpnError(f"{quoted(name)} is no built-in config. {suggestion(name, builtin_names())}")
    return (_BUILTINS / f"{name}.yaml").read_text(encoding="utf-8")
