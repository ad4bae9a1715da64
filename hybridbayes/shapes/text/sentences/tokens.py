"""From a text to the tokens that a model reads: its prompt, its case and its length."""

import json
from typing import Any

from .files import TOKENIZER, Files
from .graph import import_extra

_USUAL_LENGTH = 512  # BERT's, for a model that states none
_NO_LIMIT = 10**9  # a tokenizer without a limit states a number beyond this
# These count positions from 2, so they read two tokens fewer than they have positions.
_OFFSET_POSITIONS = "roberta", "xlm-roberta", "camembert", "mpnet"


class Tokenizer:
    """It is made from the content of tokenizer.json, and does not pad."""

    def __init__(self, files: Files, content: dict[str, Any], prompt: str = "") -> None:
        library = import_extra("tokenizers")
        try:
            built = library.Tokenizer.from_str(json.dumps(content | {"padding": None}))
            self._built = built.compile() if hasattr(built, "compile") else built  # from 1.0 on
        except Exception as error:  # it raises no narrower class
            raise files.refusal(f"its {TOKENIZER} cannot be read ({error})") from error
        self._prompt = prompt
        self._marks = {token["id"] for token in content.get("added_tokens", ()) if token["special"]}
        self.length: int | None = (content.get("truncation") or {}).get("max_length")

    def __call__(self, text: str) -> list[int]:
        valid = (self._prompt + text).encode(errors="replace").decode()
        return [int(token) for token in self._built.encode(valid).ids]

    @property
    def prompt_length(self) -> int:
        """How many tokens come before a text's own, if there is a prompt."""
        tokens = self("") if self._prompt else []
        ends_in_mark = bool(tokens) and tokens[-1] in self._marks
        return len(tokens) - ends_in_mark


def read_tokenizer(files: Files, transformer: dict[str, Any], prompt: str) -> Tokenizer:
    """The model's tokenizer, where its other settings overrule those in tokenizer.json."""
    files.need(TOKENIZER)
    content = files.settings(TOKENIZER)
    options = files.settings("tokenizer_config.json")
    own_cut = content.get("truncation") or {}
    length = transformer.get("max_seq_length")
    if not length:
        length = _most_tokens(files, options, default=own_cut.get("max_length", _USUAL_LENGTH))
    content["truncation"] = {
        "max_length": length,
        "direction": options.get("truncation_side", own_cut.get("direction", "right")).title(),
        "strategy": "LongestFirst",
        "stride": 0,
    }
    normalizer = content.get("normalizer")
    if normalizer and normalizer["type"] == "BertNormalizer":
        normalizer["lowercase"] = options.get("do_lower_case", normalizer["lowercase"])
    if transformer.get("do_lower_case"):
        steps = [{"type": "Lowercase"}, *([normalizer] if normalizer else [])]
        content["normalizer"] = {"type": "Sequence", "normalizers": steps}
    return Tokenizer(files, content, prompt)


def _most_tokens(files: Files, options: dict[str, Any], default: int) -> int:
    """The lower of the tokenizer's limit and the network's, if either is stated."""
    network = files.settings("config.json")
    positions = network.get("max_position_embeddings") or 0
    if network.get("model_type") in _OFFSET_POSITIONS:
        positions -= 2
    limits = positions, options.get("model_max_length") or 0
    return min((int(limit) for limit in limits if 0 < limit < _NO_LIMIT), default=default)
