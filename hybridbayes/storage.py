"""Draws and a JSON state, to and from one netCDF file. Nothing here knows about estimators."""

import json
import os
import tempfile
from pathlib import Path
from typing import Any

import xarray as xr

FORMAT_VERSION = 2
# Format 1 lacks only `Spec.weight_nu`, whose default gives it its meaning.
_READABLE = (1, 2)

_VERSION, _STATE = "hybridbayes_format", "hybridbayes_state"


def write(path: str | os.PathLike[str], idata: xr.DataTree, state: Any) -> None:
    """Write beside `path` and then swap, so that a failure leaves an earlier file whole."""
    path = Path(path).expanduser().resolve()
    tree = idata.copy()
    tree.attrs = {_VERSION: FORMAT_VERSION, _STATE: json.dumps(state)}
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".saving-") as folder:
        draft = Path(folder, "fit.nc")
        tree.to_netcdf(draft, engine="h5netcdf")
        draft.replace(path)


def read(path: str | os.PathLike[str]) -> tuple[xr.DataTree, Any]:
    """The draws, wholly in memory, and the state."""
    with Path(path).expanduser().open("rb") as file:
        try:
            with xr.open_datatree(file, engine="h5netcdf", phony_dims="sort") as opened:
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
    tree.attrs = {}
    return tree, state
