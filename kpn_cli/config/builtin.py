"""The configs, datasets and tasks that kpn knows by name. `--help` needs them without imports."""

from pathlib import Path

from kpn_cli.errors import KpnError, quoted, suggestion

_PACKAGE = Path(__file__).parents[1]
# A wheel has configs/ inside the package. A checkout has it beside the package.
_BUILTINS = (_PACKAGE if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent) / "configs"

DOWNLOAD_NAMES = (
    "ML",
    "MT",
    "AMZ",
    "ml-100k",
    "ml-1m",
    "ml-10m",
    "ml-latest-small",
    "gowalla",
    "lastfm",
    "online-retail",
)
KNOWN_NAMES = (*DOWNLOAD_NAMES, "synthetic")
TASKS = ("new", "next", "basket")


def builtin_names() -> list[str]:
    return sorted(file.stem for file in _BUILTINS.glob("*.yaml"))


def builtin_text(name: str) -> str:
    if name not in builtin_names():
        raise KpnError(f"{quoted(name)} is no built-in config. {suggestion(name, builtin_names())}")
    return (_BUILTINS / f"{name}.yaml").read_text(encoding="utf-8")
