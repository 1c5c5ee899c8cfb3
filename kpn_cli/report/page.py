"""report.html: one file, with no script and nothing to fetch."""

import base64
import io
import json
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from urllib.parse import quote

import jinja2

from kpn_cli.report import provenance
from kpn_cli.report.comparison import heading
from kpn_cli.report.contents import Contents
from kpn_cli.report.run import Run
from kpn_cli.report.table import ReportTable, grouped

# In bytes: a larger file is zipped; and the size that downloads may take the page to.
_LARGEST_PLAIN, _LARGEST_PAGE = 60_000, 4_900_000
_MOST_ROWS, _MOST_CELLS, _FIRST_ROWS = 500, 4_000, 40


def _downloads(files: Mapping[str, bytes], left: int) -> dict[str, tuple[str, str]]:
    """By path: a name and an address. Past `left` bytes, the largest point to the run's folder."""
    packed = {}
    for path, content in files.items():
        name = PurePosixPath(path).name
        if len(content) > _LARGEST_PLAIN and not name.endswith(".pdf"):
            with zipfile.ZipFile(archive := io.BytesIO(), "w") as file:
                # A ZipInfo has a fixed date, so the same run gives the same bytes.
                file.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
            name, content = f"{name}.zip", archive.getvalue()
        packed[path] = (
            name,
            f"data:application/octet-stream;base64,{base64.b64encode(content).decode()}",
        )
    for path in sorted(packed, key=lambda path: ("/" in path, len(packed[path][1]))):
        if (left := left - len(packed[path][1])) < 0 and "/" in path:
            packed[path] = PurePosixPath(path).name, path
    return packed


def _rows_shown(table: ReportTable) -> int:
    fits = table.height <= _MOST_ROWS and table.height * len(table.shown) <= _MOST_CELLS
    return table.height if fits else min(table.height, _FIRST_ROWS)


def _by_length(run: Run, table: ReportTable) -> list[ReportTable]:
    """The comparison at the list length that the answer is nearest to, and at all others."""
    first = {heading(one, one.nearest_length(one.l)) for one in run.datasets}
    names, *columns = table.shown
    halves = ([c for c in columns if (c.group in first) == wanted] for wanted in (True, False))
    return [replace(table, columns=[names, *half]) for half in halves if half]


def page(
    run: Run, datasets: Sequence[Contents], comparison: ReportTable, files: Mapping[str, bytes]
) -> str:
    """`files` are those of the tables and figures, by their path in the run's folder."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("kpn_cli.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["svg"] = lambda svg: f"data:image/svg+xml,{quote(svg, safe=' =:/,;()')}"
    # The page shows each SVG, which a browser can save as it is.
    offered = {path: content for path, content in files.items() if not path.endswith(".svg")}
    offered["config.json"] = json.dumps(run.config.as_json(), indent=1, ensure_ascii=False).encode()
    helpers = {"rows_shown": _rows_shown, "grouped": grouped, "provenance": provenance}
    template = environment.get_template("page.html", globals=helpers)
    parts = {"run": run, "datasets": datasets, "comparison": _by_length(run, comparison)}
    bare = template.render(parts, downloads=dict.fromkeys(offered, ("", ""))).encode(
        errors="replace"
    )
    return template.render(parts, downloads=_downloads(offered, _LARGEST_PAGE - len(bare)))
