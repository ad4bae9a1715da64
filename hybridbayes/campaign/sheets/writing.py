"""A batch as a file for someone who has no Python."""

import csv
import io
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from openpyxl import Workbook
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, Cell
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.worksheet import Worksheet

from ...io.netcdf import write_whole
from ...table.cells import plain
from ..identity.names import as_text
from .classes import CANNOT_SAY
from .layout import Layout

SUFFIXES = (".xlsx", ".csv")
_FORMULA = ("=", "+", "-", "@")
_LONGEST_CELL = 32_767  # that Excel holds
_MOST_DIGITS = 15  # that it keeps of a number
_WIDEST = 80  # characters in a line of a cell
_LINE = 15  # points
_TALLEST = 409  # points, which is Excel's limit
_TO_FILL = PatternFill("solid", fgColor="FFF8DC")


def check_sheet_path(path: Path) -> Path:
    """Raise unless it names a kind of sheet, in a folder that is there."""
    path.parent.stat()
    if path.suffix.lower() not in SUFFIXES:
        raise ValueError(f"A sheet's name must end in .xlsx or .csv, unlike {path.name!r}.")
    return path


def write_sheet(
    path: Path, batch: pd.DataFrame, keys: Sequence[str], classes: Sequence[Any], fixed: bool
) -> None:
    """With empty columns for the answers. `fixed` says that there may be no other classes."""
    layout = Layout.of(batch)
    cells = batch.astype(object).to_numpy().tolist()
    lines = [
        [as_text(name), None, None, *map(_as_cell, row), key]
        for name, row, key in zip(batch.index, cells, keys, strict=True)
    ]
    if path.suffix.lower() == ".csv":
        content = _as_csv([layout.headings, *lines])
    else:
        content = _as_workbook([layout.headings, *lines], classes, fixed)
    write_whole(path, memoryview(content))


def _as_cell(value: Any) -> Any:
    """A number that a spreadsheet would keep, or else text."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    value = value if isinstance(value, str) else plain(value)
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value if abs(value) < 10**_MOST_DIGITS else str(value)
    return str(value).removesuffix(" 00:00:00").encode(errors="replace").decode()


def _as_csv(lines: list[list[Any]]) -> bytes:
    def inert(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA) else cell

    text = io.StringIO(newline="")
    # All text is quoted, or a spreadsheet that splits on ";" could find a formula after one.
    csv.writer(text, quoting=csv.QUOTE_STRINGS).writerows([map(inert, line) for line in lines])
    return text.getvalue().encode("utf-8-sig")  # Excel needs the mark to see that it is UTF-8


def _as_workbook(lines: list[list[Any]], classes: Sequence[Any], fixed: bool) -> bytes:
    book = Workbook()
    sheet = book.worksheets[0]
    sheet.title, sheet.freeze_panes = "rows", "C2"
    wrapped = Alignment(wrap_text=True, horizontal="left", vertical="top")
    for i, line in enumerate(lines, 1):
        for j, value in enumerate(line, 1):
            _put(sheet.cell(i, j), value).alignment = wrapped
        for j in 2, 3:  # as text, so that "01" stays "01"
            sheet.cell(i, j).number_format, sheet.cell(i, j).fill = "@", _TO_FILL
    for heading in sheet[1]:
        heading.font = Font(heading.font.name, heading.font.size, bold=True)
    _fit_sizes(sheet, lines, max((len(str(name)) for name in classes), default=0))
    _add_drop_down(book, len(lines), classes, fixed)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def _put(cell: Cell, value: Any) -> Cell:
    if isinstance(value, str):
        cell.value = ILLEGAL_CHARACTERS_RE.sub(" ", value)[:_LONGEST_CELL]
        cell.data_type, cell.quotePrefix = "s", value.startswith(_FORMULA)
    else:
        cell.value = value
    return cell


def _fit_sizes(sheet: Worksheet, lines: list[list[Any]], longest_class: int) -> None:
    def length(value: Any) -> int:
        return min(len(str(value)), 10) if isinstance(value, float) else len(str(value or ""))

    widths = [min(max(map(length, column)) + 3, _WIDEST) for column in zip(*lines, strict=True)]
    widths[1:3] = min(max(longest_class + 4, 16), _WIDEST), 22
    for j, width in enumerate(widths, 1):
        sheet.column_dimensions[get_column_letter(j)].width = width
    for i, line in enumerate(lines, 1):
        n_lines = max(
            sum(math.ceil((len(part) + 1) / (width - 1)) for part in value.split("\n"))
            for value, width in zip(line, widths, strict=True)
            if isinstance(value, str)
        )
        sheet.row_dimensions[i].height = min(_LINE * n_lines + 3, _TALLEST)


def _add_drop_down(book: Workbook, n_lines: int, classes: Sequence[Any], fixed: bool) -> None:
    """The names stand on a sheet of their own, since the rule itself holds only a few."""
    names = book.create_sheet("classes")
    names.column_dimensions["A"].width = 40
    for i, name in enumerate([*map(str, classes), CANNOT_SAY], 1):
        _put(names.cell(i, 1), name).number_format = "@"
    rule = DataValidation("list", f"classes!$A$1:$A${len(classes) + 1}", allow_blank=True)
    rule.showErrorMessage, rule.error = fixed, "Choose a class from the list."
    rule.showInputMessage, rule.prompt = True, f"Its class, or {CANNOT_SAY} if you cannot say"
    rule.add(f"B2:B{n_lines}")
    book.worksheets[0].add_data_validation(rule)
