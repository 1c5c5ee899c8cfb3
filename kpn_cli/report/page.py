"""report.html: one file, with no script and nothing to fetch."""

from collections.abc import Sequence
from urllib.parse import quote

import jinja2

from kpn_cli.config.methods import Method
from kpn_cli.report.contents import Contents
from kpn_cli.report.findings import coverage
from kpn_cli.report.run import Run


def _keys(method: Method) -> dict[str, object]:
    """What kind of method it is, and then its keys that differ from their defaults."""
    keys = method.model_dump(mode="json", by_alias=True)
    defaults = {one.alias or name: one.default for name, one in type(method).model_fields.items()}
    own = {key: keys[key] for key in ("algorithm", "select", "lists") if keys.get(key)}
    own |= dict(keys.pop("parameters", ()))
    del keys["variant_of"]
    return own | {key: value for key, value in keys.items() if value != defaults.get(key)}


def _definition(run: Run, row: int) -> str:
    """A tuned method has all the values that were tried."""
    methods = [run.config.methods[name] for name, own in run.rows.items() if own == row]
    in_full = [m.model_dump(mode="json", by_alias=True) for m in methods]
    in_full = [keys | dict(keys.get("parameters", ())) for keys in in_full]
    shown = {}
    for key in dict.fromkeys(key for method in methods for key in _keys(method)):
        values = dict.fromkeys(str(keys[key]) for keys in in_full if key in keys)
        shown[key] = " or ".join("null" if value == "None" else value for value in values)
    return _plain(shown)


def _setup(run: Run) -> dict[str, str]:
    config = run.config.as_json()
    keys = ("k", "list_lengths", "split", "tune", "evaluate_users", "relevant", "baseline")
    config |= {"versions": run.manifest["versions"], "baseline": run.names[run.baseline]}
    return {key: _plain(config[key]) for key in (*keys, "versions") if config.get(key) is not None}


def _plain(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}: {item}" for key, item in value.items() if item is not None)
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _svg_address(svg: bytes) -> str:
    return f"data:image/svg+xml,{quote(svg, safe=' =:/,;()')}"


def page(run: Run, datasets: Sequence[Contents]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("kpn_cli.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["svg_address"] = _svg_address
    return environment.get_template("page.html").render(
        run=run,
        datasets=datasets,
        coverage=coverage,
        definitions=[(name, _definition(run, row)) for row, name in enumerate(run.names)],
        setup=_setup(run),
    )
