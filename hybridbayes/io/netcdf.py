"""Draws and a JSON state, to and from one netCDF file. Nothing here knows about estimators."""

import hashlib
import io
import json
import os
import shutil
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

FORMAT_VERSION = 8
_READABLE = range(1, FORMAT_VERSION + 1)
_FIRST_WITH_CHECKSUM = 3

# The file's attributes.
_VERSION = "hybridbayes_format"
_STATE = "hybridbayes_state"
_CHECKSUM = "hybridbayes_checksum"
# Times get a finer unit only if they need it, since nanoseconds cannot hold the year 9999.
_TIMES = xr.coders.CFDatetimeCoder(time_unit="s")


def write(path: str | os.PathLike[str], idata: xr.DataTree, state: Any) -> None:
    """Write the draws, with the state and a checksum as attributes."""
    tree = idata.copy()
    for node in tree.subtree:
        for name, values in list(node.data_vars.items()):
            if values.dtype == object and values.isnull().any():  # netCDF has no missing text
                node[str(name)] = values.fillna("").astype(str)
    tree.attrs = {_VERSION: FORMAT_VERSION, _STATE: json.dumps(state)}
    tree.attrs[_CHECKSUM] = _checksum(tree)
    # In memory first, because HDF5 crashes the process when the disk fills up under it.
    content = io.BytesIO()
    tree.to_netcdf(content, engine="h5netcdf")
    write_whole(path, content.getbuffer())


def write_whole(path: str | os.PathLike[str], content: memoryview) -> None:
    """Write beside `path` and then swap, so that a failure leaves an earlier file whole."""
    try:
        _swap_in(Path(path).expanduser().resolve(), content)
    except OSError as error:
        cause = error.strerror if error.strerror else str(error)
        raise OSError(error.errno, cause, os.fspath(path)) from None


def _swap_in(path: Path, content: memoryview) -> None:
    # Not by `tempfile`, whose files and folders are for their owner alone, even once moved.
    draft = path.with_name(f".saving-{uuid.uuid4().hex}")
    try:
        with draft.open("xb") as file:
            if path.exists():  # first, so that a private file's new content is never open to all
                _copy_permissions(path, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()


def _copy_permissions(path: Path, draft: Path) -> None:
    group = path.stat().st_gid
    if group != draft.stat().st_gid:
        with suppress(OSError):  # only a member may give a file to a group
            os.chown(draft, -1, group)
    shutil.copymode(path, draft)


def _checksum(tree: xr.DataTree) -> str:
    """A digest of the state and of every array, whichever dtype netCDF hands it back in."""
    digest = hashlib.sha256(tree.attrs[_STATE].encode())
    for node in sorted(tree.subtree, key=lambda node: node.path):
        for name in sorted(node.variables, key=str):
            variable = node.variables[name]
            digest.update(json.dumps([node.path, name, variable.dims, variable.shape]).encode())
            values = variable.to_numpy()
            values = np.array(values.tolist()) if values.dtype == object else values
            if values.dtype.kind in "mM":
                values = values.astype(f"{values.dtype.kind}8[s]").view("int64")
            if values.dtype.kind in "biuf":
                digest.update(values.astype("<f8").tobytes())
            else:
                digest.update(json.dumps(values.astype(str).tolist()).encode())
    return digest.hexdigest()


def read(path: str | os.PathLike[str]) -> tuple[xr.DataTree, Any, int]:
    """The draws, wholly in memory, the state and the format's version."""
    with Path(path).expanduser().open("rb") as file:
        try:
            with xr.open_datatree(
                file, engine="h5netcdf", phony_dims="sort", decode_times=_TIMES
            ) as opened:
                version = opened.attrs.get(_VERSION)
                if version in _READABLE:
                    tree = opened.load().copy()
                    state = json.loads(tree.attrs[_STATE])
        except (OSError, ValueError, KeyError, RuntimeError) as error:
            raise ValueError(
                f"{path} is not a saved hybridbayes fit, or it is truncated or damaged: {error}"
            ) from error
    if version is None:
        raise ValueError(f"{path} is a netCDF file, but not a saved hybridbayes fit.")
    if version not in _READABLE:
        raise ValueError(
            f"{path} has format version {version}, which is newer than this release's "
            f"{FORMAT_VERSION}. Upgrade hybridbayes."
        )
    if version >= _FIRST_WITH_CHECKSUM and tree.attrs.get(_CHECKSUM) != _checksum(tree):
        raise ValueError(
            f"{path} is damaged: its contents have changed since it was saved. Restore it from a "
            "copy, or fit again."
        )
    tree.attrs = {}
    return tree, state, int(version)
