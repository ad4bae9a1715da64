"""Ways from a joint to its posterior."""

from collections.abc import Callable

from ..backend.blas import serial_blas
from ..backend.density import compile_machine
from ..core.joint import Joint
from . import auto, fast, nuts
from .cost import refuse_what_cannot_fit
from .options import Fit, Options

# By the name that `inference=` takes.
ROUTES: dict[str, Callable[[Joint, Options], Fit]] = {
    "auto": auto.sample,
    "fast": fast.sample,
    "nuts": nuts.sample,
}


@serial_blas()
def infer(joint: Joint, options: Options) -> Fit:
    """Sample by the route that the options name."""
    if not isinstance(options.inference, str) or options.inference not in ROUTES:
        raise ValueError(f"inference must be one of {tuple(ROUTES)}, not {options.inference!r}.")
    options = options.checked()
    refuse_what_cannot_fit(joint, options)
    compile_machine(announce=options.progressbar)
    return ROUTES[options.inference](joint, options)
