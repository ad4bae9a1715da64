"""A file that comes back, as a frame of its cells."""

import csv
import io
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import pandas as pd
from charset_normalizer import from_bytes
from openpyxl import load_workbook

from ...table.cells import SEPARATORS
from .layout import KEY, LABEL, folded

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # those in which spreadsheets save
_MOST_TITLE_LINES = 30  # above the headings


def read_sheet(path: Path) -> tuple[pd.DataFrame, bool]:
    """Its lines below the headings, by their numbers, and whether it is surely in Unicode."""
    unicode = True
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        pages = _read_workbook(path)
    elif path.suffix.lower() in (".csv", ".tsv", ".txt"):
        text = from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS, threshold=1).best()
        if text is None:
            raise ValueError(f"The encoding of {path.name} is unknown. Save it as CSV UTF-8.")
        pages = [_split_lines(str(text).removeprefix("\ufeff"), path)]
        unicode = text.bom or (text.encoding != "cp1252" and not str(text).isascii())
    else:
        raise ValueError(f"{path.name} is no .xlsx or .csv file. Save the sheet as one of those.")
    by_page = [_below_headings(lines, path) for lines in pages]
    frames = [frame for frame in by_page if frame is not None]
    if not frames:
        raise ValueError(f"{path.name} has no column headed {LABEL!r}, so no label was taken.")
    return pd.concat(frames), unicode


def _read_workbook(path: Path) -> list[list[Sequence[object]]]:
    try:
        book = load_workbook(io.BytesIO(path.read_bytes()), data_only=True)
    except (zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise ValueError(f"{path.name} is no .xlsx file, or it is damaged: {error}") from error
    return [list(sheet.values) for sheet in book.worksheets if sheet.max_column > 1]


def _split_lines(text: str, path: Path) -> list[Sequence[object]]:
    def split(separator: str, *, strict: bool) -> Iterator[list[str]]:
        lines = io.StringIO(text, newline="")
        return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)

    try:
        for separator in SEPARATORS:
            top = islice(split(separator, strict=False), _MOST_TITLE_LINES)
            if _find_headings(top) is not None:
                return list(split(separator, strict=True))
    except csv.Error as error:
        raise ValueError(
            f"{path.name} has a stray quotation mark, or was cut short: {error}."
        ) from error
    return []


def _find_headings(lines: Iterable[Sequence[object]]) -> int | None:
    """The first line with "label" among several cells. One that heads the keys too goes first."""
    headings = [{folded(cell) for cell in line} for line in lines]
    with_label = [i for i, names in enumerate(headings) if LABEL in names and len(names) > 1]
    with_key = [i for i in with_label if KEY in headings[i]]
    return min(with_key if with_key else with_label, default=None)


def _below_headings(lines: list[Sequence[object]], path: Path) -> pd.DataFrame | None:
    start = _find_headings(lines[:_MOST_TITLE_LINES])
    if start is None:
        return None
    numbered = {number: dict(enumerate(line)) for number, line in enumerate(lines, 1)}
    frame = pd.DataFrame(list(numbered.values()), list(numbered), dtype=object)[start:]
    frame = frame.map(_stripped).astype(object)
    headings = frame.iloc[0]
    names = [f"Unnamed: {j}" if pd.isna(name) else str(name) for j, name in enumerate(headings)]
    plain_names = list(map(folded, names))
    if plain_names.count(LABEL) > 1:
        raise ValueError(f"{path.name} has two columns headed {LABEL!r}. Remove or rename one.")
    label = plain_names.index(LABEL)
    body = frame.iloc[1:]
    # Sheets that were pasted together repeat their headings.
    n_headings = body.isin(headings.dropna().tolist()).sum(axis=1)
    repeated = body[label].eq(headings[label]) & (n_headings > 1)
    body = body[~repeated].set_axis(names, axis="columns")
    return body.loc[:, ~body.columns.duplicated()]


def _stripped(cell: object) -> object:
    """A text without the spaces around it, invisible ones too, or None if nothing is left."""
    if not isinstance(cell, str):
        return cell
    text = cell.strip().strip("\u200b\ufeff")
    return text if text else None
