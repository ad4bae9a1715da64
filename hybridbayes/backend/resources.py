"""How much of the machine this process may use."""

import os
from contextlib import suppress
from pathlib import Path

import psutil
from joblib import cpu_count

_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller, for versions 2 and 1 of cgroups.
_LIMITS = {"": "memory.max", "memory": "memory.limit_in_bytes"}


def n_threads(wanted: int, per_core: int = 1) -> int:
    """How many of these may run at once. joblib limits its workers through `OMP_NUM_THREADS`."""
    names = "OMP_NUM_THREADS", "LOKY_MAX_CPU_COUNT"
    given = [os.environ.get(name, "").split(",")[0].strip() for name in names]
    return min(wanted, per_core * cpu_count(), *(int(n) for n in given if n.isdecimal() and int(n)))


def memory() -> int:
    """The machine's bytes, or the lowest limit on this process's cgroup and those above it."""
    limits = [psutil.virtual_memory().total]
    with suppress(OSError, ValueError):  # not Linux
        for line in _OWN_GROUPS.read_text().splitlines():
            _, controller, path = line.split(":", 2)
            group = Path(path.lstrip("/"))
            for folder in [group, *group.parents] if controller in _LIMITS else []:
                with suppress(OSError, ValueError):  # out of a container's sight, or "max"
                    file = _GROUPS / controller / folder / _LIMITS[controller]
                    limits.append(int(file.read_text()))
    return min(limits)
