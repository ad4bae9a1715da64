"""The code in the README, the manual and the notebooks runs, each in one namespace."""

import contextlib
import dataclasses
import doctest
import io
import json
import re
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import hybridbayes as hb
from hybridbayes.inference.options import Options

ROOT = Path(__file__).parent.parent
PAGES = [
    str(page.relative_to(ROOT))
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text()
]


# The warnings that a page's example is there to show, or speaks of.
SHOWN = {"docs/pymc.md": "of Pareto"}


def run(page):
    """Each block of a page's code, and what it printed. Any other warning is an error."""
    namespace, blocks = {"__name__": "page"}, []
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "DataTree.ds is deprecated")  # from az.psense_summary
        if page in SHOWN:
            warnings.filterwarnings("ignore", f".*{SHOWN[page]}")
        for code in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL):
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(code, namespace)
            blocks.append((code, printed.getvalue().strip()))
    plt.close("all")
    return blocks


def shorten_chains(monkeypatch):
    checked, short = Options.checked, {"draws": 60, "tune": 60, "chains": 2}
    monkeypatch.setattr(
        Options, "checked", lambda self: dataclasses.replace(checked(self), **short)
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")  # short chains fail their checks
@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs_and_draws_its_pictures(path, monkeypatch):
    shorten_chains(monkeypatch)
    monkeypatch.setattr(warnings, "formatwarning", warnings.formatwarning)  # some replace it
    namespace = {"__name__": "notebook"}
    with plt.rc_context():
        for cell in json.loads(path.read_text())["cells"]:
            if cell["cell_type"] == "code":
                plt.close("all")
                exec("".join(cell["source"]), namespace)
                pictures = [out for out in cell["outputs"] if "image/png" in out.get("data", {})]
                assert len(plt.get_fignums()) == len(pictures)
    plt.close("all")


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES)
def test_a_pages_code_runs(page, tmp_path, monkeypatch):
    """The page on checks must pass them. The `manual` benchmark asks that of the others."""
    monkeypatch.chdir(tmp_path)
    if page != "docs/diagnosis.md":
        shorten_chains(monkeypatch)
        warnings.filterwarnings("ignore", category=hb.SamplingWarning)
        warnings.filterwarnings("ignore", ".*Pareto")
    for code, printed in run(page):
        assert bool(printed) == ("print(" in code)


def test_every_link_leads_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for name, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), (page, name)
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
            slugs = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
            assert anchor in slugs, (page, name, anchor)


def test_the_readme_lists_every_page():
    listed = re.findall(
        r"^\| \[.*\]\((docs/.*\.md)\)", (ROOT / "README.md").read_text(), re.MULTILINE
    )
    assert sorted(ROOT / page for page in listed) == sorted(ROOT.glob("docs/*.md"))


@pytest.mark.parametrize("name", hb.__all__)
def test_a_public_name_is_documented_and_its_examples_hold(name):
    assert f"hb.{name}" in (ROOT / "docs/reference.md").read_text()
    for test in doctest.DocTestFinder().find(getattr(hb, name), globs=vars(hb)):
        assert not doctest.DocTestRunner().run(test).failed
