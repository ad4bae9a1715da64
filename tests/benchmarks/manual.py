"""The manual's examples, as written, pass their checks. Arguments: pages, or none for all."""

import contextlib
import sys
import tempfile
import warnings

from ..test_docs import PAGES, run
from .common import conclude


def main(*pages):
    claims = {}
    for page in pages or PAGES:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            try:
                with warnings.catch_warnings(action="error"):
                    run(page)
                claims[page] = True
            except Warning as warning:
                claims[f"{page}: {warning}"] = False
    conclude(claims)


if __name__ == "__main__":
    main(*sys.argv[1:])
