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
from ..identity.snapshot import Snapshot
from .database import CAMPAIGN_FORMAT, not_a_campaign, too_new
from .events import Event, How, Kind

_STATE = "campaign.json"
_FIT = "fit.nc"
_HOW = (None, How.SPREAD, How.TELLING, How.RANDOM, How.AUDIT)


def is_format_1(path: Path) -> bool:
    """Whether the file starts as a zip archive does."""
    try:
        with path.open("rb") as file:
            return file.read(2) == b"PK"
    except FileNotFoundError:
        return False


def read_labels(path: Path) -> pd.Series:
    """By position, since the file has no index."""
    rows, labels = _read(path)[0]["labels"]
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
    (rows, labels), (asked, hows), table = state["labels"], state["asked"], snapshot.id
    nobody = [None] * len(rows)
    events = [
        Event.now(Kind.SETTINGS, seed=state["seed"], estimator=state["estimator"]),
        Event.now(Kind.CLASSES, names=state["order"], ordered=bool(state["order"])),
        Event.now(
            Kind.ASKED,
            table=table,
            rows=asked.tolist(),
            how=[_HOW[how] for how in hows],
            by=None,
            opinions=list(state["history"].items()),
        ),
        Event.now(Kind.ANSWERED, table=table, rows=rows.tolist(), labels=labels, by=nobody),
    ]
    if audit := state["audit"]:
        arrays = {name: audit[name] for name in ("pool", "p", "drawn")}
        if fit:
            arrays["fit"] = np.frombuffer(fit, np.uint8)
        earlier, told = audit["earlier"], np.isin(audit["pool"][audit["drawn"]], rows).any()
        details = {"classes": audit["classes"], "earlier": earlier, "told": bool(told)}
        details |= {"error": 0.05, "prob": 0.95, "whole": True, "frozen": bool(fit)}
        events.append(Event.now(Kind.AUDIT, arrays, table=table, **details))
    named = [replace(event, id=_name(event), time=turn) for turn, event in enumerate(events, 1)]
    return [replace(snapshot.as_event(), time=0), *named]


def _name(event: Event) -> str:
    content = json.dumps([event.kind, event.data]).encode()
    for name in "pool", "drawn":
        content += event.arrays.get(name, np.zeros(0)).tobytes()
    return hashlib.sha256(content).hexdigest()[:32]


def _read(path: Path) -> tuple[dict[str, Any], bytes | None]:
    """The state, whose estimator stays as JSON, and the frozen fit's file if there is one."""
    try:
        with zipfile.ZipFile(path) as archive:
            saved = json.loads(archive.read(_STATE))
            if saved["format"] > CAMPAIGN_FORMAT:
                raise too_new(path, saved["format"])
            parts = dict(saved["state"]["value"])
            estimator = parts.pop("estimator")
            state = {name: decode(part) for name, part in parts.items()} | {"estimator": estimator}
            return state, archive.read(_FIT) if _FIT in archive.namelist() else None
    except (zipfile.BadZipFile, zlib.error, KeyError, TypeError, json.JSONDecodeError) as error:
        raise not_a_campaign(path, error) from error


def _fingerprint(frame: pd.DataFrame) -> str:
    """A digest of a table's index and cells, which outlasts the rounding of a CSV file."""
    digest = hashlib.sha256()
    for cells in [frame.index.to_flat_index().to_series(), *(frame[name] for name in frame)]:
        if is_sparse(cells.to_frame()):
            rows = cells.iloc[0].matrix.sorted_indices()
            digest.update(np.r_[rows.indptr, rows.indices, rows.data].astype("<f8").tobytes())
        elif has_number_dtype(cells):
            x = np.nan_to_num(cells.to_numpy(float, na_value=np.nan), nan=np.inf)
            with np.errstate(over="ignore"):
                digest.update(np.where(x == x.round(), x, x.astype("f4")).astype("<f8").tobytes())
        else:
            texts = [
                "" if gap else str(cell) for cell, gap in zip(cells, cells.isna(), strict=True)
            ]
            digest.update(json.dumps([text.removesuffix(" 00:00:00") for text in texts]).encode())
    return digest.hexdigest()
