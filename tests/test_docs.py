"""The code in the README and the manual runs, each page in one namespace."""

import dataclasses
import doctest
import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import hybridbayes as hb
from hybridbayes.inference.options import Options

from .helpers import slow_but

ROOT = Path(__file__).parent.parent
PAGES = [
    str(page.relative_to(ROOT))
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text()
]


@pytest.mark.filterwarnings("ignore::hybridbayes.SamplingWarning", "ignore:.*Pareto")
@pytest.mark.filterwarnings("ignore:DataTree.ds is deprecated")  # from az.psense_summary
@pytest.mark.parametrize("page", slow_but(PAGES, "README.md"))
def test_a_pages_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    checked = Options.checked  # with short chains, since only the code is on trial here
    monkeypatch.setattr(
        Options, "checked", lambda self: dataclasses.replace(checked(self), draws=60, tune=60)
    )
    namespace = {"__name__": "page"}
    for code in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL):
        exec(code, namespace)
    plt.close("all")
    assert namespace["hb"] is hb


@pytest.mark.parametrize("name", hb.__all__)
def test_a_public_name_is_documented_and_its_examples_hold(name):
    assert f"hb.{name}" in (ROOT / "docs/reference.md").read_text()
    for test in doctest.DocTestFinder().find(getattr(hb, name), globs=vars(hb)):
        assert not doctest.DocTestRunner().run(test).failed
