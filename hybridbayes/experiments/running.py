"""Many fits through joblib."""

from collections.abc import Callable, Sequence
from typing import Any

from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed
from tqdm import tqdm


def run_all[T](
    function: Callable[..., T],
    jobs: Sequence[tuple[Any, ...]],
    n_jobs: int | None,
    progressbar: bool,
) -> list[T]:
    """Call `function` on each tuple of arguments, on whichever joblib backend is active."""
    backend, _ = get_active_backend()
    if not backend.supports_return_generator:
        raise ValueError(
            f"joblib's {type(backend).__name__} cannot hand back fits as they finish. Use "
            "joblib.parallel_config('loky'), the default, which also runs them in processes."
        )
    results = Parallel(n_jobs, return_as="generator")(delayed(function)(*job) for job in jobs)
    return list(tqdm(results, total=len(jobs), unit="fit", disable=not progressbar or not jobs))
