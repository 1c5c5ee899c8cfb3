"""report.html: one file, with no script and nothing to fetch."""

from collections.abc import Sequence
from urllib.parse import quote

import jinja2

from kpn_cli.config.methods import Method
from kpn_cli.report import caveats, findings
from kpn_cli.report.contents import Contents
from kpn_cli.report.run import Run


def _keys(method: Method, usual: Method) -> str:
    """The keys in which a method departs from another, as a config gives them."""
    keys, defaults = method.model_dump(mode="json", by_alias=True), usual.model_dump(by_alias=True)
    own = {key: keys[key] for key in ("select", "lists") if keys.get(key)}
    own |= dict(keys.pop("parameters", ()))
    own |= {key: keys[key] for key in keys if keys[key] not in (defaults[key], None)}
    return ", ".join(f"{key}: {value}" for key, value in own.items())


def _definitions(run: Run) -> list[tuple[str, str]]:
    """Each method's name, and its keys that are not the model's."""
    default = Method(select="popular")
    shared = default.model_copy(update=dict(run.config.model))
    return [
        (name, _keys(method, shared if method.has_neighbors else default))
        for name, method in run.config.methods.items()
    ]


def _setup(run: Run) -> dict[str, str]:
    config = run.config.as_json()
    keys = ("model", "k", "list_lengths", "split", "tune", "evaluate_users", "relevant", "baseline")
    config["versions"] = run.manifest["versions"]
    return {key: _plain(config[key]) for key in (*keys, "versions") if config[key] is not None}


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
        findings=findings.findings,
        caveats=caveats.caveats,
        coverage=caveats.coverage,
        definitions=_definitions(run),
        setup=_setup(run),
    )
