"""Python functions as C functions, compiled by Numba once on a machine."""

import hashlib
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

# For the helpers of a loop. NumPy's error model leaves out checks that block vectorising. No inner
# loop may both store and sum: it is vectorised or not by how far apart its arrays happen to lie,
# which changes the sum's rounding, and so a seed's draws.
FAST_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
fast = register_jitable(**FAST_OPTIONS)
# For helpers whose arithmetic must stay in the order in which it is written.
exact = register_jitable(error_model="numpy")

_ROUTINE_SIGNATURE = "int64(int64)"  # as `routines.py` describes


def _digest_of_backend() -> str:
    files = sorted(Path(__file__).parent.rglob("*.py"))
    source = b"".join(file.read_bytes() for file in files)
    return hashlib.sha256(source).hexdigest()[:12]


# Caches outlive an upgrade, and notice no change to a function's helpers in other files.
SOURCE_DIGEST = _digest_of_backend()


@cache
def c_function(function: Callable[..., Any], signature: str = _ROUTINE_SIGNATURE) -> Any:
    """Compile, or load from Numba's disk cache."""
    named = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    named.__qualname__ += f"_{SOURCE_DIGEST}"  # which names its files in the cache
    cached = numba.cfunc(signature, cache=True, error_model="numpy")
    with _interrupt_afterwards():
        with suppress(Exception):  # a damaged file can raise anything
            return cached(named)
        try:
            FunctionCache(named).flush()
            return cached(named)
        except (RuntimeError, OSError):  # no folder can be written
            return numba.cfunc(signature, error_model="numpy")(named)


@contextmanager
def _interrupt_afterwards() -> Iterator[None]:
    """Hold Ctrl-C back, because LLVM's callbacks swallow it or turn it into another error."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received: list[int] = []
    usual = signal.signal(signal.SIGINT, lambda number, _: received.append(number))
    if usual is None:  # it was not set from Python
        usual = signal.SIG_DFL
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
        if received:
            signal.raise_signal(signal.SIGINT)
