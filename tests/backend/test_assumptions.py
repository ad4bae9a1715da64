"""What `backend` takes for granted about other libraries' internals.

If an upgrade fails one of these, its message says which file to adapt.
"""

import ctypes
import dataclasses
import importlib
import inspect
import re
import sys
from pathlib import Path

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.graph import Op

import hybridbayes as hb
from hybridbayes.backend import chains
from hybridbayes.backend.density import Density, compile_machine
from hybridbayes.backend.tape import functions, products, rules
from hybridbayes.backend.tape.callback import perform


def subclass_names(kind):
    return {kind.__name__}.union(*map(subclass_names, kind.__subclasses__()))


@pytest.mark.parametrize(
    ("name", "parameters", "user"),
    [
        ("pytensor.tensor.subtensor.unflatten_index_variables", "", "tape/rules"),
        ("pytensor.compile.rewriting.inline_ofg_node", "node", "graphs"),
        ("pytensor.compile.builders.OpFromGraph", "", "graphs"),
        ("pytensor.graph.traversal.toposort", "blockers", "graphs"),
        ("pytensor.link.numba.dispatch.basic.numba_njit", "", "kernels/kernel"),
        ("pytensor.link.numba.dispatch.basic.register_funcify_and_cache_key", "", "kernels/kernel"),
        (
            "pymc.initial_point.make_initial_point_expression",
            "free_rvs rvs_to_transforms initval_strategies return_transformed",
            "target",
        ),
        ("numba.core.caching.FunctionCache", "py_func", "compiling"),
        ("nutpie.sample", "", "chains"),
    ],
)
def test_a_private_name_is_where_it_was(name, parameters, user):
    module, attribute = name.rsplit(".", 1)
    found = getattr(importlib.import_module(module), attribute, None)
    assert found, f"{name} is gone. Adapt backend/{user}.py."
    lost = set(parameters.split()) - set(inspect.signature(found).parameters)
    assert not lost, f"{name} no longer takes {lost}. Adapt backend/{user}.py."


def test_each_rule_names_one_of_pytensors_operations():
    lost = set(rules.RULES) - subclass_names(Op)
    assert not lost, f"PyTensor has no operation {lost}. Rename it in backend/tape/rules.py."


def test_each_function_names_one_of_pytensors_scalar_operations():
    names = {*functions.Function.__members__, "AND", "OR", "Invert", "Cast", "Second", "Clip"}
    lost = names - subclass_names(pytensor.scalar.ScalarOp)
    assert not lost, f"PyTensor has no {lost}. Rename it in backend/tape/functions.py or rules.py."


X = pt.matrix()


@pytest.mark.parametrize(
    ("result", "attributes"),
    [
        (pt.exp(X), "scalar_op"),
        (X.sum(0), "scalar_op axis"),
        (X.cumsum(0), "axis mode"),
        (pt.concatenate([X, X], 1), "axis"),
        (pt.tensor3() @ X, "core_op"),
        (X[1:], "idx_list"),
        (X[1:].set(0), "idx_list set_instead_of_inc"),
        (X[[0, 0], [1, 1]].inc(1), "idx_list set_instead_of_inc ignore_duplicates"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value.owner.op).__name__,
)
def test_an_operation_has_what_its_rule_reads(result, attributes):
    op = result.owner.op
    assert rules.rule_for(result.owner), f"{op} has no rule. Adapt backend/tape/rules.py."
    lost = [name for name in attributes.split() if not hasattr(op, name)]
    assert not lost, f"{op} has no {lost}. Adapt backend/tape/rules.py."


def test_perform_rearranges_without_a_copy():
    x = np.ones((2, 3))
    (view,) = perform(X.T.owner, [x])
    assert np.shares_memory(view, x), "A transpose is copied. Adapt _view in backend/tape/rules.py."


def test_pymcs_rewrite_of_parameter_checks_has_its_name():
    names = pytensor.compile.optdb["canonicalize"]
    assert "local_check_parameter_to_ninf_switch" in names, "Adapt backend/density.py."


def test_pytensor_keeps_its_files_under_the_flag_that_is_set_for_it():
    config = pytensor.config
    assert config.base_compiledir.resolve() in config.compiledir.parents, "Adapt folders.py."


def test_numba_says_whether_it_used_its_cache():
    for function in compile_machine():
        lost = [name for name in ("cache_hits", "address", "ctypes") if not hasattr(function, name)]
        assert not lost, f"A cfunc has no {lost}. Adapt backend/density.py and kernel.py."


@pytest.mark.parametrize(("name", "n_arguments"), [("dgemm", 13), ("dgemv", 11)])
def test_scipy_exports_blas(name, n_arguments):
    from scipy.linalg import cython_blas

    get_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    signature = get_name(("PyCapsule_GetName", ctypes.pythonapi))(cython_blas.__pyx_capi__[name])
    message = f"SciPy's {name} is now {signature}. Adapt backend/tape/products.py."
    assert products._address_of(name), message
    assert signature.count(b"*") == n_arguments, message


@pytest.mark.skipif(sys.byteorder == "big", reason="the low bytes come last")
@pytest.mark.parametrize("width", [np.int32, np.int64])
def test_blas_may_read_integers_of_either_width(width):
    assert np.frombuffer(products._by_reference(7).tobytes(), width)[0] == 7


def test_nutpie_takes_a_compiled_density_and_gives_its_statistics():
    import nutpie
    from nutpie.compile_pymc import CompiledPyMCModel

    needed = {f.name for f in dataclasses.fields(CompiledPyMCModel)}
    given = set(re.findall(r"(\w+)=", inspect.getsource(chains._for_nutpie)))
    assert given <= needed, f"CompiledPyMCModel has no {given - needed}. Adapt backend/chains.py."
    with pm.Model() as model:
        pm.Normal("x")
    compiled = chains._for_nutpie(Density(model, [np.zeros(())]), lambda seed: np.ones(1))
    trace = nutpie.sample(compiled, draws=5, tune=5, chains=1, seed=0, progress_bar=False)
    lost = set(chains._STAT_NAMES) - set(trace["sample_stats"].data_vars)
    assert not lost, f"nutpie no longer reports {lost}. Adapt backend/chains.py."


def test_internals_are_imported_in_backend_alone():
    """The others use what PyMC and PyTensor document for writing models and distributions."""
    documented = {
        "pymc",
        "pymc.distributions.transforms",
        "pytensor.tensor",
        "pytensor.tensor.random.op",
    }
    pattern = r"^\s*(?:from|import) ((?:pymc|pytensor|nutpie|numba|llvmlite)\b[\w.]*)"
    for file in Path(hb.__file__).parent.rglob("*.py"):
        if not file.is_relative_to(Path(hb.backend.__file__).parent):
            assert set(re.findall(pattern, file.read_text(), re.MULTILINE)) <= documented, file
