"""A batch as a file for someone who has no Python."""

import csv
import io
import math
from collections.abc import Hashable, Sequence
from pathlib import Path

import pandas as pd
from openpyxl import Workbook
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, Cell
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.worksheet import Worksheet

from ...io.netcdf import write_whole
from ...table.cells import plain
from ..identity.names import MIDNIGHT, as_text
from .classes import CANNOT_SAY
from .layout import Layout

type _Value = str | float | None

_SUFFIXES = (".xlsx", ".csv")
_FORMULA_STARTS = ("=", "+", "-", "@")

# Excel's limits.
_LONGEST_CELL = 32_767  # characters
_MOST_DIGITS = 15  # of a number
_TALLEST_ROW = 409  # points

# Columns count from 1, in the order of `Layout.headings`.
_LABEL_COLUMN = 2
_NOTE_COLUMN = 3
_TEXT_FORMAT = "@"  # so that "01" stays "01"
_ANSWER_FILL = PatternFill("solid", fgColor="FFF8DC")

# Widths are in characters, and heights in points.
_WIDEST_COLUMN = 80
_NARROWEST_LABEL_COLUMN = 16
_NOTE_WIDTH = 22
_CLASS_LIST_WIDTH = 40
_FLOAT_WIDTH = 10  # a spreadsheet rounds what does not fit
_ARROW_WIDTH = 4  # of the drop-down list
_LINE_HEIGHT = 15
_PADDING = 3  # in either unit


def check_sheet_path(path: Path) -> Path:
    """Raise unless it names a kind of sheet, in a folder that is there."""
    path.parent.stat()
    if path.suffix.lower() not in _SUFFIXES:
        raise ValueError(f"A sheet's name must end in .xlsx or .csv, unlike {path.name!r}.")
    return path


def write_sheet(
    path: Path, batch: pd.DataFrame, keys: Sequence[str], classes: Sequence[Hashable], fixed: bool
) -> None:
    """With empty columns for the answers. `fixed` says that there may be no other classes."""
    layout = Layout.of(batch)
    cells = batch.astype(object).to_numpy().tolist()
    lines: list[list[_Value]] = [list(layout.headings)]
    lines += [
        [as_text(name), None, None, *map(_as_cell, row), key]
        for name, row, key in zip(batch.index, cells, keys, strict=True)
    ]
    is_csv = path.suffix.lower() == ".csv"
    content = _as_csv(lines) if is_csv else _as_workbook(lines, classes, fixed)
    write_whole(path, memoryview(content))


def _as_cell(value: object) -> _Value:
    """A number that a spreadsheet would keep, or else text."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    value = value if isinstance(value, str) else plain(value)
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value if abs(value) < 10**_MOST_DIGITS else str(value)
    return str(value).removesuffix(MIDNIGHT).encode(errors="replace").decode()


def _as_csv(lines: list[list[_Value]]) -> bytes:
    def inert(cell: _Value) -> _Value:
        like_a_formula = isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS)
        return f"'{cell}" if like_a_formula else cell

    text = io.StringIO(newline="")
    # All text is quoted, or a spreadsheet that splits on ";" could find a formula after one.
    csv.writer(text, quoting=csv.QUOTE_STRINGS).writerows([map(inert, line) for line in lines])
    return text.getvalue().encode("utf-8-sig")  # Excel needs the mark to see that it is UTF-8


def _as_workbook(lines: list[list[_Value]], classes: Sequence[Hashable], fixed: bool) -> bytes:
    book = Workbook()
    sheet = book.worksheets[0]
    sheet.title = "rows"
    sheet.freeze_panes = "C2"  # the headings, the rows' names and the labels stay in sight
    wrapped = Alignment(wrap_text=True, horizontal="left", vertical="top")
    for i, line in enumerate(lines, 1):
        for j, value in enumerate(line, 1):
            cell = sheet.cell(i, j)
            _put(cell, value)
            cell.alignment = wrapped
            if j in (_LABEL_COLUMN, _NOTE_COLUMN):
                cell.number_format = _TEXT_FORMAT
                cell.fill = _ANSWER_FILL
    for heading in sheet[1]:
        heading.font = Font(heading.font.name, heading.font.size, bold=True)
    _fit_sizes(sheet, lines, _column_widths(lines, classes))
    _add_drop_down(book, len(lines), classes, fixed)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def _put(cell: Cell, value: _Value) -> None:
    """Text stays text, even if it starts as a formula does."""
    if isinstance(value, str):
        cell.value = ILLEGAL_CHARACTERS_RE.sub(" ", value)[:_LONGEST_CELL]
        cell.data_type = "s"
        cell.quotePrefix = value.startswith(_FORMULA_STARTS)
    else:
        cell.value = value


def _column_widths(lines: list[list[_Value]], classes: Sequence[Hashable]) -> list[int]:
    widths = [max(map(_length, column)) + _PADDING for column in zip(*lines, strict=True)]
    longest_class = max((len(str(name)) for name in classes), default=0)
    widths[_LABEL_COLUMN - 1] = max(longest_class + _ARROW_WIDTH, _NARROWEST_LABEL_COLUMN)
    widths[_NOTE_COLUMN - 1] = _NOTE_WIDTH
    return [min(width, _WIDEST_COLUMN) for width in widths]


def _length(value: _Value) -> int:
    if isinstance(value, float):
        return min(len(str(value)), _FLOAT_WIDTH)
    return len(str(value)) if value else 0


def _fit_sizes(sheet: Worksheet, lines: list[list[_Value]], widths: list[int]) -> None:
    """Set the widths, and make each row as tall as its wrapped texts need."""
    for j, width in enumerate(widths, 1):
        sheet.column_dimensions[get_column_letter(j)].width = width
    for i, line in enumerate(lines, 1):
        n_lines = max(
            sum(math.ceil((len(part) + 1) / (width - 1)) for part in value.split("\n"))
            for value, width in zip(line, widths, strict=True)
            if isinstance(value, str)
        )
        sheet.row_dimensions[i].height = min(_LINE_HEIGHT * n_lines + _PADDING, _TALLEST_ROW)


def _add_drop_down(book: Workbook, n_lines: int, classes: Sequence[Hashable], fixed: bool) -> None:
    """The names stand on a sheet of their own, since the rule itself holds only a few."""
    names = book.create_sheet("classes")
    names.column_dimensions["A"].width = _CLASS_LIST_WIDTH
    for i, name in enumerate([*map(str, classes), CANNOT_SAY], 1):
        cell = names.cell(i, 1)
        _put(cell, name)
        cell.number_format = _TEXT_FORMAT
    rule = DataValidation(
        "list",
        f"classes!$A$1:$A${len(classes) + 1}",
        allow_blank=True,
        showErrorMessage=fixed,
        error="Choose a class from the list.",
        showInputMessage=True,
        prompt=f"Its class, or {CANNOT_SAY} if you cannot say",
    )
    column = get_column_letter(_LABEL_COLUMN)
    rule.add(f"{column}2:{column}{n_lines}")
    book.worksheets[0].add_data_validation(rule)
