"""Spreadsheets: xlsx, and the xls, xlsb and ods files that the same library opens."""

import io
import re
import zipfile
from collections.abc import Iterator
from datetime import date
from functools import lru_cache, partial
from pathlib import PurePosixPath
from typing import Any
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from kpn_cli.data.arrays import value_text
from kpn_cli.data.draft import Doubt, Draft
from kpn_cli.data.opening.archives import DAMAGE, ZIP_START, check_size, damaged
from kpn_cli.data.table import Layout, Source, Table, TextRow, collect, head_of
from kpn_cli.errors import Keys, KpnError, Note, quoted, suggestion

MAX_CELLS = 50_000_000

_DIMENSION = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,9})"')
_CELL_WITH_VALUE = re.compile(rb'[<:]c (?:[^<>]* )?r="([A-Z]{1,3})(\d{1,9})"[^<>]*(?<!/)>\s*<(?!/)')


class SheetSource(Source):
    """The sheet that is asked for, or the only one with a header, or the only one with rows."""

    keys = ("header", "sheet")

    def __init__(self, data: bytes, label: str, draft: Draft) -> None:
        self.label, self._draft, wanted = label, draft, draft.keys.sheet
        try:
            book = CalamineWorkbook.from_filelike(io.BytesIO(data))
            if wanted is not None and wanted not in book.sheet_names and not draft.is_lenient:
                advice = suggestion(wanted, book.sheet_names)
                raise KpnError(f"{label} has no sheet {quoted(wanted)}. {advice}")
            names = [name for name in book.sheet_names if name == wanted] or book.sheet_names
            too_large = dict(_too_large(data, label, names))
            load = lru_cache(1)(partial(book.get_sheet_by_name, load_merged_cells=False))
            heads = {n: head_of(_records(load(n))) for n in names if n not in too_large}
        except (CalamineError, *DAMAGE, RuntimeError, KeyError, ElementTree.ParseError) as error:
            raise damaged(label, error) from None
        filled = [name for name in heads if heads[name]]
        choices = [n for n in filled if any(map(draft.is_header, heads[n]))]
        choices = choices or [*filled, *too_large]
        if len(choices) > 1:
            problem = f"{label} has several sheets: {', '.join(map(quoted, choices[:10]))}."
            draft.doubt(Doubt(problem, {"To choose": Keys(sheet="NAME")}, {"sheet": choices[0]}))
        if choices and choices[0] in too_large:
            raise too_large[choices[0]]
        self.notes = {
            f"sheet {n}": Note(f"Sheet {quoted(n)} is too large to look at.") for n in too_large
        }
        self.head = heads[choices[0]] if choices else []
        self.form = "spreadsheet" + "".join(f", sheet {quoted(name)}" for name in choices[:1])
        self.content = load(choices[0]) if choices else None

    def read(self, layout: Layout) -> Table:
        # Numbers must be spelt like the text in their column.
        comma_at = layout.positions.get("rating") if self._draft.keys.decimal == "comma" else None
        if comma_at is not None and not self.holds_text(layout, "rating"):
            comma_at = None
        body = (r for r in _records(self.content, comma_at) if r.line >= layout.first_line)
        return collect(self.label, self.unit, body, layout.positions)

    def holds_text(self, layout: Layout, role: str) -> bool:
        position = layout.positions[role]
        cells = (row[position] for line, row in _rows(self.content) if line >= layout.first_line)
        # A number such as 20240125 may still need a time format.
        spelt = (str, float, int) if role == "time" else str
        return any(isinstance(cell, spelt) and cell for cell in cells)


def _too_large(data: bytes, label: str, names: list[str]) -> Iterator[tuple[str, KpnError]]:
    """The library holds a sheet as a full grid, so one stray far value would exhaust memory."""
    if not data.startswith(ZIP_START):
        return
    archive = zipfile.ZipFile(io.BytesIO(data))
    for name, part in _sheet_parts(archive):
        if name not in names:
            continue
        sheet = f"{label}, sheet {quoted(name)},"
        try:
            check_size(part.file_size, sheet, len(data))
            # The declared extent is quick to read, but includes cells with only a colour.
            declared = _DIMENSION.findall(archive.open(part).read(4096))
            if declared and _extent(iter(declared))[1] <= MAX_CELLS:
                continue
            corner, cells = _extent(
                m.groups() for m in _CELL_WITH_VALUE.finditer(archive.read(part))
            )
            if cells > MAX_CELLS:
                raise KpnError(
                    f"{sheet} reaches cell {corner}, past the limit of {MAX_CELLS:,} cells. "
                    "Delete stray values, or save it as CSV."
                )
        except KpnError as error:
            yield name, error


def _sheet_parts(archive: zipfile.ZipFile) -> Iterator[tuple[str, zipfile.ZipInfo]]:
    if "xl/workbook.xml" not in archive.namelist():
        return
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    files = {link.get("Id"): PurePosixPath(link.get("Target", "")).name.lower() for link in links}
    parts = {p.filename.lower().rpartition("worksheets/")[2]: p for p in archive.infolist()}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
        if part := parts.get(files.get(link, "")):
            yield sheet.attrib["name"], part


def _extent(cells: Iterator[tuple[bytes, ...]]) -> tuple[str, int]:
    """The far corner of the rectangle from A1 that holds these cells, and its size."""
    column, height = b"A", 1
    for letters, row in cells:
        height = max(height, int(row))
        column = letters if (len(letters), letters) > (len(column), column) else column
    width = sum((letter - ord("A") + 1) * 26**at for at, letter in enumerate(reversed(column)))
    return f"{column.decode()}{height}", width * height


def _rows(sheet: CalamineSheet | None) -> Iterator[tuple[int, list[Any]]]:
    """From column A, which the library leaves out if it is empty."""
    if sheet is not None and sheet.start is not None:
        margin: list[Any] = [""] * sheet.start[1]
        for line, row in enumerate(sheet.iter_rows(), 1):
            yield line, margin + row


def _records(sheet: CalamineSheet | None, comma_at: int | None = None) -> Iterator[TextRow]:
    for line, row in _rows(sheet):
        cells = [cell.isoformat() if isinstance(cell, date) else value_text(cell) for cell in row]
        if comma_at is not None and isinstance(row[comma_at], float):
            cells[comma_at] = cells[comma_at].replace(".", ",")
        yield TextRow(line, cells)
