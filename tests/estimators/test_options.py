"""The options are listed once, and every public signature and docstring shows them."""

import inspect
import re

import pytest

import hybridbayes as hb

from ..helpers import blobs

PAIRS = [(hb.hybrid_model, hb.HybridClassifier), (hb.jodig_model, hb.JoDiGClassifier)]


def defaults(function):
    return {name: p.default for name, p in inspect.signature(function).parameters.items()}


@pytest.mark.parametrize(("builder", "kind"), PAIRS)
def test_an_estimator_has_its_builders_options_and_defaults(builder, kind):
    options = defaults(builder)
    for name in "X", "y", "sample_weight":
        del options[name]
    assert options["coupling"] == ("learn" if kind is hb.HybridClassifier else "auto")
    assert options.items() < defaults(kind).items()
    assert kind().get_params() == defaults(kind)
    assert kind().inference == "auto"


@pytest.mark.parametrize("function", [function for pair in PAIRS for function in pair])
def test_the_docstring_lists_every_option(function):
    section = inspect.getdoc(function).split("Parameters\n----------\n")[1].split("\n\n")[0]
    headings = re.findall(r"^(\w[\w, ]*?)(?: :.*)?$", section, re.MULTILINE)
    assert sorted(", ".join(headings).split(", ")) == sorted(defaults(function))


def test_an_unknown_option_is_named():
    with pytest.raises(TypeError, match="'alpha'"):
        hb.HybridClassifier(alpha=0.1)
    with pytest.raises(TypeError, match="'draws'"):
        hb.jodig_model(*blobs()[:2], draws=10)
