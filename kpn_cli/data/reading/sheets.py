"""Spreadsheets: xlsx, and the xls, xlsb and ods files that the same library opens."""

import io
from collections.abc import Callable, Iterator
from datetime import date

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from kpn_cli.data.reading.archives import damaged
from kpn_cli.data.reading.table import Layout, Record, Table, UnsettledError, collect, head_of
from kpn_cli.errors import KpnError, quoted, suggestion


class SheetSource:
    """The sheet that is asked for, or the only one with a header, or the only one with rows."""

    unit = "row"

    def __init__(
        self, data: bytes, label: str, wanted: str | None, is_header: Callable[[Record], bool]
    ) -> None:
        self.label = label
        try:
            book = CalamineWorkbook.from_filelike(io.BytesIO(data))
            if wanted is not None and wanted not in book.sheet_names:
                advice = suggestion(wanted, book.sheet_names)
                raise KpnError(f"{label} has no sheet {quoted(wanted)}. {advice}")
            names = book.sheet_names if wanted is None else [wanted]
            sheets = {name: book.get_sheet_by_name(name) for name in names}
        except (CalamineError, OSError) as error:
            raise damaged(label, error) from None
        heads = {name: head_of(_records(sheet)) for name, sheet in sheets.items()}
        filled = [name for name in names if heads[name]]
        choices = [name for name in filled if any(map(is_header, heads[name]))] or filled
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


def _records(sheet: CalamineSheet | None) -> Iterator[Record]:
    if sheet is not None and sheet.start is not None:
        for line, row in enumerate(sheet.iter_rows(), 1):
            yield Record(line, [_as_text(cell) for cell in row])


def _as_text(cell: object) -> str:
    # A spreadsheet keeps the id 7 as the number 7.0.
    if isinstance(cell, bool) or (isinstance(cell, float) and cell.is_integer()):
        return str(int(cell))
    return cell.isoformat() if isinstance(cell, date) else str(cell)
