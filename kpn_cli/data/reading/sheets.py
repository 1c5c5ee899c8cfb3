"""Spreadsheets: xlsx, and the xls, xlsb and ods files that the same library opens."""

import io
import re
import zipfile
from collections.abc import Iterator
from datetime import date

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from kpn_cli.config.datasets import ReadOptions
from kpn_cli.data.reading.archives import DAMAGE, ZIP_START, damaged
from kpn_cli.data.reading.columns import Schema
from kpn_cli.data.reading.layout import is_header
from kpn_cli.data.reading.table import Layout, Record, Table, UnsettledError, collect, head_of
from kpn_cli.errors import KpnError, quoted, suggestion

MAX_CELLS = 50_000_000

_LAST_CELL = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,9})"')


class SheetSource:
    """The sheet that is asked for, or the only one with a header, or the only one with rows."""

    unit = "row"
    european = False

    def __init__(self, data: bytes, label: str, schema: Schema, options: ReadOptions) -> None:
        wanted = options.sheet
        self.label = label
        try:
            _check_extent(data, label)
            book = CalamineWorkbook.from_filelike(io.BytesIO(data))
            if wanted is not None and wanted not in book.sheet_names:
                advice = suggestion(wanted, book.sheet_names)
                raise KpnError(f"{label} has no sheet {quoted(wanted)}. {advice}")
            names = book.sheet_names if wanted is None else [wanted]
            sheets = {n: book.get_sheet_by_name(n, load_merged_cells=False) for n in names}
        except (CalamineError, *DAMAGE, RuntimeError) as error:
            raise damaged(label, error) from None
        heads = {name: head_of(_records(sheet)) for name, sheet in sheets.items()}
        filled = [name for name in names if heads[name]]
        choices = [n for n in filled if any(is_header(r, schema, options) for r in heads[n])]
        choices = choices or filled
        if len(choices) > 1:
            listed = ", ".join(map(quoted, choices[:10]))
            raise UnsettledError(
                f"{label} has several sheets: {listed}.", "To choose", sheet="NAME"
            )
        self.head = heads[choices[0]] if choices else []
        self.form = "spreadsheet" + "".join(f", sheet {quoted(name)}" for name in choices)
        self._sheet = sheets[choices[0]] if choices else None

    def read(self, layout: Layout) -> Table:
        body = (record for record in _records(self._sheet) if record.line >= layout.first_line)
        return collect(self.label, self.unit, body, layout.positions)


def _check_extent(data: bytes, label: str) -> None:
    """The library holds a sheet as a full grid, so one stray far cell would exhaust memory."""
    if not data.startswith(ZIP_START):
        return
    archive = zipfile.ZipFile(io.BytesIO(data))
    for name in archive.namelist():
        if name.startswith("xl/worksheets/") and (
            last := _LAST_CELL.search(archive.open(name).read(4096))
        ):
            letters = enumerate(reversed(last[1]))
            width = sum((letter - ord("A") + 1) * 26**place for place, letter in letters)
            if width * int(last[2]) > MAX_CELLS:
                raise KpnError(
                    f"{label} has a sheet that reaches cell {(last[1] + last[2]).decode()}, past "
                    f"the limit of {MAX_CELLS:,} cells. Delete stray cells, or save it as CSV."
                )


def _records(sheet: CalamineSheet | None) -> Iterator[Record]:
    if sheet is not None and sheet.start is not None:
        for line, row in enumerate(sheet.iter_rows(), 1):
            yield Record(line, [_as_text(cell) for cell in row])


def _as_text(cell: object) -> str:
    # A spreadsheet keeps the id 7 as the number 7.0.
    if isinstance(cell, bool) or (isinstance(cell, float) and cell.is_integer()):
        return str(int(cell))
    return cell.isoformat() if isinstance(cell, date) else str(cell)
