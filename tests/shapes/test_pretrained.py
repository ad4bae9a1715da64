"""Text through a pretrained encoder."""

import os
import subprocess
import sys

import huggingface_hub
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hybridbayes as hb
from hybridbayes.backend import resources
from hybridbayes.io.format_6 import text_models
from hybridbayes.io.schema import decode, encode
from hybridbayes.shapes.text.sentences import loading
from hybridbayes.shapes.text.sentences.model import PROBE, Model

from ..helpers import quick_fit
from ..table.columns import TRUTH, encoder_of, notes
from .tiny_models import TABLE, WIDTH, Hub, states, unit, write, write_model, write_modules

TEXTS = ["dog", "Dog cat car van cat cat dog van van car", "van zebra cat", "car dog"]
LONG = "dog " * 300 + "van " * 400
CELLS = [
    f"{a} {b} {c}"
    for a in ("dog", "cat", "car", "van")
    for b in ("dog", "cat", "car", "van")
    for c in ("Dog", "fixed", "query")
]
PROMPTS = {"prompts": {"ask": "query fixed ", "other": "van "}, "default_prompt_name": "ask"}


@pytest.fixture
def folder(tmp_path):
    return write_model(tmp_path / "first")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    hub = Hub(tmp_path / "cache")
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", hub.download)
    monkeypatch.setattr(huggingface_hub, "list_repo_files", hub.list)
    monkeypatch.setattr(huggingface_hub, "cached_assets_path", lambda *_: hub.cache)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(hub.cache))
    yield hub
    forget_models()


def forget_models():
    loading._open.cache_clear()
    text_models._search.cache_clear()


def mean(text, **options):
    return states(text, **options).mean(axis=0)


def assert_vectors(model, expected, texts=TEXTS, revision=None):
    found = loading.load(str(model), revision).embed(texts)
    np.testing.assert_allclose(found, [unit(expected(text)) for text in texts], atol=1e-5)


def assert_refused(model, reason):
    with pytest.raises(ValueError, match=reason) as caught:
        encoder_of(CELLS, columns={"a": hb.Text(model)})
    assert repr(str(model)) in str(caught.value)


@pytest.mark.parametrize(
    "graph",
    [
        {},
        {"mask": None},
        {"n": 1},
        {"outputs": ["logits", "last_hidden_state"]},
        {"beside": "weights.bin"},
    ],
)
def test_a_model_without_a_pooling_file_is_mean_pooled(tmp_path, graph):
    assert_vectors(write_model(tmp_path, **graph), mean)


@pytest.mark.parametrize(
    ("mode", "flag", "pool"),
    [
        ("cls", "cls_token", lambda x: x[0]),
        ("max", "max_tokens", lambda x: x.max(axis=0)),
        ("mean", "mean_tokens", lambda x: x.sum(axis=0)),
        ("weightedmean", "weightedmean_tokens", lambda x: np.arange(1, len(x) + 1) @ x),
        ("lasttoken", "lasttoken", lambda x: x[-1]),
    ],
)
@pytest.mark.parametrize("flagged", [False, True])
def test_a_model_is_pooled_in_its_own_way(folder, mode, flag, pool, flagged):
    flags = {"pooling_mode_mean_tokens": False, f"pooling_mode_{flag}": True}
    write(folder, "1_Pooling/config.json", flags if flagged else {"pooling_mode": mode})
    assert_vectors(folder, lambda text: pool(states(text)))


@pytest.mark.parametrize(
    "settings",
    [
        {"pooling_mode": ["cls", "mean_sqrt_len_tokens"]},
        {"pooling_mode_mean_sqrt_len_tokens": True, "pooling_mode_cls_token": True},
    ],
)
def test_several_poolings_are_joined(folder, settings):
    def expected(text):
        x = states(text)
        return np.r_[x[0], x.sum(axis=0) / len(x) ** 0.5]

    write_modules(folder, ("Pooling", settings))
    assert_vectors(folder, expected)


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("Tanh", np.tanh),
        ("Identity", lambda x: x),
        ("ReLU", lambda x: x * (x > 0)),
        ("GELU", lambda x: x * stats.norm.cdf(x)),
        ("Sigmoid", lambda x: 1 / (1 + np.exp(-x))),
        ("SiLU", lambda x: x / (1 + np.exp(-x))),
    ],
)
def test_later_layers_are_applied_in_order(folder, name, function):
    rng = np.random.default_rng(1)
    a, bias, b, skip = (rng.normal(size=shape) for shape in [(5, WIDTH), 5, (4, 5), (4, 5)])
    first = {"activation_function": f"torch.nn.modules.activation.{name}"}
    write_modules(
        folder,
        ("Pooling", {"pooling_mode": "mean"}),
        ("Dense", first, {"linear.weight": a, "linear.bias": bias}),
        ("Normalize", {}),
        (
            "Dense",
            {"bias": False, "use_residual": True},
            {"linear.weight": b, "residual.weight": skip},
        ),
    )
    write(folder, "config_sentence_transformers.json", {"truncate_dim": 3})

    def expected(text):
        hidden = unit(function(a @ mean(text) + bias))
        return (np.tanh(b @ hidden) + skip @ hidden)[:3]

    assert_vectors(folder, expected)


def test_an_export_that_includes_its_later_layers(tmp_path):
    write_model(tmp_path, outputs=["last_hidden_state", "sentence_embedding"])
    assert_vectors(tmp_path, lambda text: np.tanh(mean(text) / 2))


@pytest.mark.parametrize(("included", "first"), [(True, 0), (False, 3)])
def test_the_default_prompt_is_read_and_may_be_left_out_of_the_pooling(folder, included, first):
    write(folder, "config_sentence_transformers.json", PROMPTS)
    write_modules(folder, ("Pooling", {"pooling_mode": "mean", "include_prompt": included}))
    assert_vectors(folder, lambda text: states("query fixed " + text)[first:].mean(axis=0))
    write(folder, "config_sentence_transformers.json", PROMPTS | {"default_prompt_name": None})
    assert_vectors(folder, mean)


def test_a_model_may_ask_for_lower_case(folder):
    write(folder, "sentence_bert_config.json", {"do_lower_case": True})
    assert_vectors(folder, lambda text: mean(text.lower()))


@pytest.mark.parametrize(
    ("cut", "files", "most"),
    [
        (8, {"sentence_bert_config": {"max_seq_length": 600}}, 600),
        (None, {"sentence_roberta_config": {"max_seq_length": 5}}, 5),
        (8, {"tokenizer_config": {"model_max_length": 400}}, 400),
        (
            8,
            {
                "tokenizer_config": {"model_max_length": 1e30},
                "config": {"max_position_embeddings": 350},
            },
            350,
        ),
        (8, {"config": {"max_position_embeddings": 350, "model_type": "roberta"}}, 348),
        (8, {}, 8),
        (None, {}, 512),
    ],
)
def test_a_text_is_cut_at_the_models_own_length(tmp_path, cut, files, most):
    write_model(tmp_path, cut)
    for file, content in files.items():
        write(tmp_path, f"{file}.json", content)
    assert_vectors(tmp_path, lambda text: mean(text, most=most), [*TEXTS, LONG, "", LONG[400:]])


@pytest.mark.parametrize(
    ("module", "reason"),
    [
        (("Pooling", {"pooling_mode": "median"}), "median"),
        (("Pooling", {"pooling_mode_median": True}), "median"),
        (("LSTM", {}), "LSTM"),
        (("Dense", {}), "Dense layer has no weights"),
        (("Dense", {"activation_function": "torch.nn.Mish"}), "Mish"),
        (("Dense", {"module_input_name": "token_embeddings"}), "token_embeddings"),
    ],
)
def test_a_module_that_cannot_be_run_is_refused(folder, module, reason):
    write_modules(folder, module)
    assert_refused(folder, reason)


@pytest.mark.parametrize(
    ("file", "content", "reason"),
    [
        ("1_Pooling/config.json", None, "lacks 1_Pooling/config.json"),
        ("1_Pooling/config.json", "{", "1_Pooling/config.json cannot be read"),
        ("modules.json", '[{"type": "own.Transformer", "path": ""}]', "own.Transformer"),
        ("modules.json", "[1]", "usual form"),
        ("config_sentence_transformers.json", '{"default_prompt_name": "x"}', "prompt 'x'"),
        ("config_sentence_transformers.json", '{"model_type": "CrossEncoder"}', "CrossEncoder"),
        ("onnx/model.onnx", None, "no ONNX export"),
        ("onnx/model.onnx", "a pointer to a large file", "cannot open"),
    ],
)
def test_a_missing_or_strange_file_is_refused(folder, file, content, reason):
    write_modules(folder, ("Pooling", {}))
    (folder / file).unlink() if content is None else (folder / file).write_text(content)
    assert_refused(folder, reason)


@pytest.mark.parametrize(
    ("graph", "reason"), [({"outputs": ["logits"]}, "logits"), ({"mask": "pixels"}, "pixels")]
)
def test_an_export_of_another_kind_is_refused(tmp_path, graph, reason):
    assert_refused(write_model(tmp_path, **graph), reason)


def test_no_copy_stands_in_for_the_named_model(hub, folder, tmp_path):
    hub.models["Xenova/tiny", None] = write_model(tmp_path / "copy")
    assert_refused("sentence-transformers/tiny", "Check the name")
    hub.models["sentence-transformers/tiny", None] = folder
    (folder / "onnx/model.onnx").unlink()
    assert_refused("sentence-transformers/tiny", "no ONNX export")
    assert hub.asked == {"sentence-transformers/tiny"}


@pytest.mark.parametrize("file", ["model.onnx_data", "w" * 150 + ".bin"], ids=["usual", "long"])
def test_weights_beside_the_graph_are_downloaded(hub, tmp_path, file):
    hub.models["maker/tiny", None] = write_model(tmp_path / "first", beside=file)
    assert_vectors("maker/tiny", mean)


@pytest.mark.parametrize("lists", [True, False])
@pytest.mark.parametrize(
    "file", ["modules.json", "1_Pooling/config.json", "sentence_bert_config.json"]
)
def test_a_failed_download_is_not_taken_for_a_missing_file(hub, folder, file, lists):
    write_modules(folder, ("Pooling", {"pooling_mode": "cls"}))
    write(folder, "sentence_bert_config.json", {"max_seq_length": 4})
    hub.models["maker/tiny", None], hub.failing, hub.lists = folder, {file}, lists
    assert_refused("maker/tiny", f"{file} of .* could not be downloaded")
    hub.failing = set()
    assert_vectors("maker/tiny", lambda text: states(text, most=4)[0])


def test_a_model_from_a_mirror_works_offline_once_it_is_downloaded(hub, folder):
    hub.models["maker/tiny", None], hub.tells_missing = folder, False
    assert_vectors("maker/tiny", mean)
    forget_models()
    hub.online = False
    assert_vectors("maker/tiny", mean)


def test_a_pinned_revision_is_kept_in_the_fit(hub, folder, tmp_path):
    hub.models["maker/tiny", "v1"] = folder
    hub.models["maker/tiny", None] = write_model(tmp_path / "second", table=TABLE**2)
    assert_vectors("maker/tiny", mean, revision="v1")
    assert_vectors("maker/tiny", lambda text: mean(text, table=TABLE**2))
    y = [("dog" in text) if i % 2 else None for i, text in enumerate(CELLS)]
    columns = {"text": hb.Text("maker/tiny", revision="v1")}
    clf = quick_fit(CELLS, y, columns=columns)
    clf.save(tmp_path / "fit.nc")
    forget_models()
    loaded = hb.load(tmp_path / "fit.nc")
    assert loaded.columns == columns
    np.testing.assert_allclose(loaded.predict_proba(TEXTS), clf.predict_proba(TEXTS), atol=1e-6)


def test_a_revision_is_a_keyword_and_names_a_commit_on_the_hub(folder):
    with pytest.raises(TypeError):
        hb.Text("maker/tiny", "v1")
    with pytest.raises(ValueError, match="commit, tag or branch"):
        hb.Text("maker/tiny", revision=1)
    with pytest.raises(ValueError, match="is a folder"):
        encoder_of(CELLS, columns={"a": hb.Text(folder, revision="v1")})
    assert decode({"type": "Text", "value": {"model": "maker/tiny"}}) == hb.Text("maker/tiny")


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("1_Pooling/config.json", {"pooling_mode": "max"}),
        ("sentence_bert_config.json", {"max_seq_length": 100}),
    ],
)
def test_a_model_that_changed_since_the_fit_is_refused(folder, file, content):
    encoder = encoder_of(CELLS, columns={"a": hb.Text(folder)})
    write(folder, file, content)
    with pytest.raises(ValueError, match="another model"):
        encoder.encode(pd.Series(TEXTS))


@pytest.mark.parametrize(("cut", "most"), [(None, 256), (128, 128)])
@pytest.mark.parametrize("pool", [lambda x: x.mean(axis=0), lambda x: x[0]], ids=["mean", "cls"])
@pytest.mark.parametrize("maker", ["sentence-transformers", "Xenova"])
def test_a_fit_of_format_6_keeps_its_model_pooling_and_cut(hub, tmp_path, maker, pool, cut, most):
    name, texts = "sentence-transformers/tiny", [*TEXTS, LONG[800:]]
    hub.models[name, None] = write_model(tmp_path / "other", table=TABLE**2)
    hub.models[f"{maker}/tiny", None] = fitted = write_model(tmp_path / "fitted", cut)
    write(fitted, "config_sentence_transformers.json", PROMPTS)
    write_modules(fitted, ("Pooling", {"pooling_mode": "max"}))
    probe = unit(pool(states(PROBE.replace(",", " ,").replace(".", " ."))))
    own = encode({"model": name, "fingerprint": probe})
    state = {"spec": [{"type": "Encoder", "value": ["pretrained", "a", encode(()), own]}]}
    text_models.upgrade(state)
    saved_again = decode(encode(decode(state["spec"][0])))
    expected = [unit(pool(states(text, most))) for text in texts]
    np.testing.assert_allclose(saved_again._fitted_model().embed(texts), expected, atol=1e-5)


@pytest.mark.parametrize(("limit", "expected"), [("2", 2), ("", 4)])
def test_onnx_runtime_keeps_to_the_limit_on_threads(folder, monkeypatch, limit, expected):
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(resources, "cpu_count", lambda: 4)
    monkeypatch.delenv("LOKY_MAX_CPU_COUNT", raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    options = loading.load(str(folder))._graph._session.get_session_options()
    assert options.intra_op_num_threads == expected


def test_telemetry_is_off_before_onnx_runtime_is_imported(tmp_path):
    stand_in = "import os; print(os.environ.get('ORT_DISABLE_TELEMETRY'), flush=True); os._exit(0)"
    (tmp_path / "onnxruntime.py").write_text(stand_in)
    program = (
        f"import sys; sys.path.insert(0, {str(tmp_path)!r}); "
        "from hybridbayes.shapes.text.sentences.loading import load; load('.')"
    )
    env = {key: value for key, value in os.environ.items() if key != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.check_output([sys.executable, "-c", program], env=env).strip() == b"1"


def test_a_missing_model_or_extra_says_what_to_do(tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="ONNX"):
        encoder_of(notes(TRUTH), columns={"a": hb.Text(tmp_path)})
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ImportError, match=r"\[text\]"):
        encoder_of(notes(TRUTH), columns={"a": hb.Text(tmp_path)})


@pytest.mark.slow
def test_a_pretrained_encoder(tmp_path, monkeypatch):
    texts = [
        f"My {a} {verb}."
        for verb in ("is hungry", "ran off", "is asleep", "is old")
        for a in ("dog", "car", "puppy", "truck", "cat", "van")
    ]
    y = np.where(np.arange(24) < 12, np.arange(24) % 2, None)
    columns = {"text": hb.Text("Xenova/all-MiniLM-L6-v2")}
    clf = quick_fit(texts, y, columns=columns)
    new = ["The kitten purrs.", "A lorry needs diesel."]  # of no word that it has seen
    assert list(clf.predict(new)) == [0, 1]
    assert len(clf.summary())
    clf.save(tmp_path / "fit.nc")
    monkeypatch.setattr(Model, "_run", lambda *_: pytest.fail("encoded a text again"))
    np.testing.assert_array_equal(
        hb.load(tmp_path / "fit.nc").predict_proba(new), clf.predict_proba(new)
    )
    model = loading.load(columns["text"].model)
    monkeypatch.setattr(model, "fingerprint", -model.fingerprint)
    with pytest.raises(ValueError, match="another model"):
        hb.load(tmp_path / "fit.nc").predict(new)
