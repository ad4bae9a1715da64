"""A folder for PyTensor, which refuses to be imported where it cannot write one."""

import atexit
import os
import shutil
import sys
import tempfile
from pathlib import Path


def lend_pytensor_a_folder() -> None:
    """Give it a temporary one if its usual place is read-only and the user has named no other."""
    flags = os.environ.get("PYTENSOR_FLAGS", "")
    if "pytensor" in sys.modules or "compiledir" in flags or "PYTENSORRC" in os.environ:
        return
    home = Path(os.path.expanduser("~"))
    if os.name == "nt" or os.path.exists(home / ".pytensorrc") or _writable(home / ".pytensor"):
        return
    folder = tempfile.mkdtemp(prefix="pytensor-")
    atexit.register(_remove, folder, os.getpid())
    own_flag = f"base_compiledir={folder}"
    # Worker processes inherit the variable, and so the folder.
    os.environ["PYTENSOR_FLAGS"] = f"{flags},{own_flag}" if flags else own_flag


def _writable(folder: Path) -> bool:
    try:
        folder.mkdir(mode=0o770, parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(folder, os.R_OK | os.W_OK | os.X_OK)


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # not in a forked worker
        shutil.rmtree(folder, ignore_errors=True)
