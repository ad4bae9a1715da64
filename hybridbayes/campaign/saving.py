"""A campaign's file: a zip archive of its state as JSON, and of its frozen fit."""

import hashlib
import io
import json
import os
import tempfile
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..api.estimators import load
from ..blocks.base import Block
from ..data.cells import has_number_dtype
from ..data.frames import is_sparse
from ..io.netcdf import write_whole
from ..io.schema import decode, encode

CAMPAIGN_FORMAT = 1
_STATE, _FIT = "campaign.json", "fit.nc"


def fingerprint(frame: pd.DataFrame) -> str:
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


def write_campaign(path: str | os.PathLike[str], state: dict[str, Any], frozen: Any) -> None:
    """An earlier file is replaced only once the new one is complete."""
    content = io.BytesIO()
    with (
        zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive,
        tempfile.TemporaryDirectory() as folder,
    ):
        archive.writestr(_STATE, json.dumps({"format": CAMPAIGN_FORMAT, "state": encode(state)}))
        if frozen is not None:
            frozen.save(Path(folder, _FIT))
            archive.write(Path(folder, _FIT), _FIT, zipfile.ZIP_STORED)
    write_whole(path, content.getbuffer())


def read_campaign(
    path: str | os.PathLike[str], block_types: tuple[type[Block], ...]
) -> tuple[dict[str, Any], Any]:
    """The state, and the frozen fit if there is one."""
    try:
        with (
            zipfile.ZipFile(Path(path).expanduser()) as archive,
            tempfile.TemporaryDirectory() as folder,
        ):
            saved = json.loads(archive.read(_STATE))
            if saved["format"] > CAMPAIGN_FORMAT:
                raise ValueError(
                    f"{path} has campaign format {saved['format']}, which is newer than this "
                    f"release's {CAMPAIGN_FORMAT}. Upgrade hybridbayes."
                )
            state, has_fit = decode(saved["state"], block_types), _FIT in archive.namelist()
            if not has_fit:
                return state, None
            return state, load(archive.extract(_FIT, folder), block_types=block_types)
    except (zipfile.BadZipFile, zlib.error, KeyError, TypeError, json.JSONDecodeError) as error:
        raise ValueError(f"{path} is not a saved campaign, or it is damaged: {error}") from error
