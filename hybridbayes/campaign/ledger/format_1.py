"""Campaigns of format 1, as events.

Such a file is a zip archive of the labels by position, as JSON, and of the frozen fit.
"""

import hashlib
import json
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...io.schema import decode
from ...table.cells import has_number_dtype
from ...table.frames import is_sparse
from ..identity.names import MIDNIGHT
from ..identity.snapshot import Snapshot
from .database import CAMPAIGN_FORMAT, not_a_campaign, too_new
from .events import Event, How, Kind, content_id

_STATE = "campaign.json"
_FIT = "fit.nc"
_HOW_BY_CODE = {0: None, 1: How.SPREAD, 2: How.TELLING, 3: How.RANDOM, 4: How.AUDIT}


def is_format_1(path: Path) -> bool:
    """Whether the file starts as a zip archive does."""
    try:
        with path.open("rb") as file:
            return file.read(2) == b"PK"
    except FileNotFoundError:
        return False


def read_labels(path: Path) -> pd.Series:
    """By position, since the file has no index."""
    state, _ = _read(path)
    rows, labels = state["labels"]
    return pd.Series(labels, pd.Index(rows, name="position"), name="label")


def read_events(path: Path, frame: pd.DataFrame, snapshot: Snapshot) -> list[Event]:
    """The same ones whenever the file is read, and all before any event with a known time."""
    state, fit = _read(path)
    if state["table"] != _fingerprint(frame):
        raise ValueError(
            f"X is another table than the one that {path} was saved with: its index, cells or "
            "order differ. An earlier release wrote the file, which knows its rows by position "
            "alone. Open it with the table as it was, and save it. It then follows a changed one."
        )
    rows, labels = state["labels"]
    asked, codes = state["asked"]
    table = snapshot.id
    nobody = [None] * len(rows)
    events = [
        Event.now(Kind.SETTINGS, seed=state["seed"], estimator=state["estimator"]),
        Event.now(Kind.CLASSES, names=state["order"], ordered=bool(state["order"])),
        Event.now(
            Kind.ASKED,
            table=table,
            rows=asked.tolist(),
            how=[_HOW_BY_CODE[code] for code in codes],
            by=None,
            opinions=list(state["history"].items()),
        ),
        Event.now(Kind.ANSWERED, table=table, rows=rows.tolist(), labels=labels, by=nobody),
    ]
    if state["audit"]:
        events.append(_audit_event(state["audit"], fit, rows, table))
    named = [replace(event, id=_id_of(event), time=turn) for turn, event in enumerate(events, 1)]
    return [replace(snapshot.as_event(), time=0), *named]


def _audit_event(
    audit: dict[str, Any], fit: bytes | None, labeled: np.ndarray, table: str
) -> Event:
    """Format 1 kept no goal with an audit, so it gets the default one."""
    arrays = {name: audit[name] for name in ("pool", "p", "drawn")}
    if fit:
        arrays["fit"] = np.frombuffer(fit, np.uint8)
    drawn = audit["pool"][audit["drawn"]]
    return Event.now(
        Kind.AUDIT,
        arrays,
        table=table,
        classes=audit["classes"],
        earlier=audit["earlier"],
        told=bool(np.isin(drawn, labeled).any()),
        error=0.05,
        prob=0.95,
        whole=True,
        frozen=bool(fit),
    )


def _id_of(event: Event) -> str:
    content = json.dumps([event.kind, event.data]).encode()
    for name in "pool", "drawn":
        content += event.arrays.get(name, np.zeros(0)).tobytes()
    return content_id(content)


def _read(path: Path) -> tuple[dict[str, Any], bytes | None]:
    """The state, whose estimator stays as JSON, and the frozen fit's file if there is one."""
    try:
        with zipfile.ZipFile(path) as archive:
            saved = json.loads(archive.read(_STATE))
            if saved["format"] > CAMPAIGN_FORMAT:
                raise too_new(path, saved["format"])
            parts = dict(saved["state"]["value"])
            estimator = parts.pop("estimator")
            state = {name: decode(part) for name, part in parts.items()}
            state["estimator"] = estimator
            fit = archive.read(_FIT) if _FIT in archive.namelist() else None
            return state, fit
    except (zipfile.BadZipFile, zlib.error, KeyError, TypeError, json.JSONDecodeError) as error:
        raise not_a_campaign(path, error) from error


def _fingerprint(frame: pd.DataFrame) -> str:
    """A digest of a table's index and cells, which outlasts the rounding of a CSV file."""
    digest = hashlib.sha256()
    for cells in [frame.index.to_flat_index().to_series(), *(frame[name] for name in frame)]:
        digest.update(_as_bytes(cells))
    return digest.hexdigest()


def _as_bytes(cells: pd.Series) -> bytes:
    if is_sparse(cells.to_frame()):
        rows = cells.iloc[0].matrix.sorted_indices()
        return np.r_[rows.indptr, rows.indices, rows.data].astype("<f8").tobytes()
    if has_number_dtype(cells):
        x = np.nan_to_num(cells.to_numpy(float, na_value=np.nan), nan=np.inf)
        with np.errstate(over="ignore"):
            rounded = np.where(x == x.round(), x, x.astype(np.float32))
        return rounded.astype("<f8").tobytes()
    texts = ["" if gap else str(cell) for cell, gap in zip(cells, cells.isna(), strict=True)]
    return json.dumps([text.removesuffix(MIDNIGHT) for text in texts]).encode()
