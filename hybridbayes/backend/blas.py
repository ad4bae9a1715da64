"""One BLAS thread while a fit runs."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from threadpoolctl import ThreadpoolController


class _SerialBlas:
    """Holds BLAS to one thread while any fit runs, in whichever thread.

    Chains already fill the cores, and the rounding must not depend on how many there are.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._n_fits = 0
        self._shared: Any = None
        self._local: Any = None
        self._shared_limit: Any = None

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if self._shared is None:
                self._shared, self._local = _controllers()
            if self._n_fits == 0:
                with self._giving_up_control():
                    self._shared_limit = self._shared.limit(limits=1)
            self._n_fits += 1
        try:
            with self._local.limit(limits=1):
                yield
        finally:
            with self._lock:
                self._n_fits -= 1
                if self._n_fits == 0:
                    with self._giving_up_control():
                        self._shared_limit.restore_original_limits()

    def _giving_up_control(self) -> Any:
        """A context that sets no limit, but gives up this thread's control of OpenBLAS on exit.

        Whoever sets its limit shuts other threads out until then, and the fit that ends last
        need not be the one that began first.
        """
        return self._shared.select(filepath=[]).limit()


def _controllers() -> tuple[ThreadpoolController, ThreadpoolController]:
    """The BLAS libraries with one limit for the process, and those with one for each thread."""
    blas = ThreadpoolController().select(user_api="blas")
    shared: list[str] = []
    local: list[str] = []
    for library in blas.info():
        if library["internal_api"] == "mkl" or library.get("threading_layer") == "openmp":
            local.append(library["filepath"])
        else:
            shared.append(library["filepath"])
    return blas.select(filepath=shared), blas.select(filepath=local)


serial_blas = _SerialBlas()
