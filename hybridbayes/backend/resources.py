"""How much of the machine this process may use."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
from joblib import cpu_count

_THREAD_LIMITS = ("OMP_NUM_THREADS", "LOKY_MAX_CPU_COUNT")
_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")
# By controller, for versions 2 and 1 of cgroups.
_MEMORY_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}


def n_threads(wanted: int, per_core: int = 1) -> int:
    """How many of these may run at once. joblib limits its workers through `OMP_NUM_THREADS`."""
    limits = [wanted, per_core * cpu_count()]
    for name in _THREAD_LIMITS:
        outermost = os.environ.get(name, "").split(",")[0].strip()  # OpenMP's may list each level
        if outermost.isdecimal() and int(outermost) > 0:
            limits.append(int(outermost))
    return min(limits)


def memory() -> int:
    """The machine's bytes, or the lowest limit on this process's cgroup and those above it."""
    limits = [psutil.virtual_memory().total]
    with suppress(OSError, ValueError):  # not Linux
        for file in _memory_limit_files():
            with suppress(OSError, ValueError):  # out of a container's sight, or "max"
                limits.append(int(file.read_text()))
    return min(limits)


def _memory_limit_files() -> Iterator[Path]:
    for line in _OWN_CGROUPS.read_text().splitlines():
        _, controller, path = line.split(":", 2)
        if controller in _MEMORY_LIMIT_FILES:
            group = Path(path.lstrip("/"))
            for folder in [group, *group.parents]:
                yield _CGROUP_ROOT / controller / folder / _MEMORY_LIMIT_FILES[controller]
