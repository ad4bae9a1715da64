"""Evaluating graphs fast and running NUTS: all that touches other libraries' internals."""

from .folders import lend_pytensor_a_folder

lend_pytensor_a_folder()
