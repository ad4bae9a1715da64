"""A model's files, in a folder or on the Hugging Face hub."""

import json
import mmap
import posixpath
import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

TOKENIZER = "tokenizer.json"
_GRAPHS = "onnx/model.onnx", "model.onnx"
# How a graph names a file of weights: the key "location", the name's length, and then the name.
_LOCATION = re.compile(rb"\x0a\x08location\x12([\x01-\x7f]|[\x80-\xff][\x01-\x7f])")


class Files:
    """The files of the model that the user called `name`."""

    def __init__(self, name: str) -> None:
        self.name = name

    def find(self, file: str) -> Path | None:
        """Where a file is, or None if the model is known to have no such file."""
        path = Path(self.name).expanduser() / file
        return path if path.exists() or path.is_symlink() else None

    def need(self, file: str) -> Path:
        if (path := self.find(file)) is None:
            raise self.refusal(f"it lacks {file}")
        return path

    def settings(self, file: str) -> Any:
        """The content of a JSON file, which is empty if the model has no such file."""
        if (path := self.find(file)) is None:
            return {}
        try:
            return json.loads(path.read_bytes())
        except (OSError, ValueError) as error:
            raise self.refusal(f"its {file} cannot be read ({error})") from error

    def graph(self) -> Path:
        """The ONNX export, with any weights that are stored beside it."""
        for file in _GRAPHS:
            if path := self.find(file):
                for weights in _weights_beside(path):
                    self.need(posixpath.normpath(posixpath.join(posixpath.dirname(file), weights)))
                return path
        raise self.refusal("it has no ONNX export, as onnx/model.onnx or model.onnx")

    def refusal(self, reason: str) -> ValueError:
        return ValueError(
            f"hb.Text cannot run {self.name!r}: {reason}. Name another model, or a folder with a "
            "complete ONNX export of this one, which optimum-cli can make."
        )


class HubFiles(Files):
    """They are downloaded once, and all come from one commit."""

    def __init__(self, name: str, revision: str | None) -> None:
        from huggingface_hub import hf_hub_download

        super().__init__(name)
        try:
            self._commit = Path(hf_hub_download(name, TOKENIZER, revision=revision)).parent.name
        except Exception as error:  # the hub's errors share no base class
            at = f" at revision {revision!r}" if revision else ""
            raise ValueError(
                f"{name!r} is no folder, and no model with {TOKENIZER} could be downloaded by that "
                f"name{at} from the Hugging Face hub. Check the name and the connection, or pass a "
                "folder that holds that file and an ONNX export."
            ) from error

    def find(self, file: str) -> Path | None:
        from huggingface_hub import _CACHED_NO_EXIST, hf_hub_download, try_to_load_from_cache
        from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

        cached = try_to_load_from_cache(self.name, file, revision=self._commit)
        if isinstance(cached, str):
            return Path(cached)
        if cached is _CACHED_NO_EXIST or (self._listed and file not in self._listed):
            return None
        try:
            return Path(hf_hub_download(self.name, file, revision=self._commit))
        except Exception as error:
            unanswered = isinstance(error, LocalEntryNotFoundError)
            if isinstance(error, EntryNotFoundError) and not unanswered:
                return None
            raise ValueError(
                f"{file} of {self.name!r} could not be downloaded from the Hugging Face hub, and "
                "the model's vectors may depend on it. Check the connection and try again, or "
                "pass a folder that holds the whole model."
            ) from error

    @cached_property
    def _listed(self) -> list[str]:
        """The commit's files, or none if they cannot be listed. The list is kept for use offline.

        A mirror of the hub may answer for a missing file just as it does for a failed download.
        """
        from huggingface_hub import cached_assets_path, list_repo_files

        def kept() -> Path:
            return cached_assets_path("hybridbayes", self.name) / f"{self._commit}.json"

        with suppress(OSError, ValueError):
            return json.loads(kept().read_text())
        try:
            listed = list_repo_files(self.name, revision=self._commit)
        except Exception:  # each file is then asked for
            return []
        with suppress(OSError):  # a read-only cache
            kept().write_text(json.dumps(listed))
        return listed


def locate(name: str, revision: str | None = None) -> Files:
    """The files in the folder of that name, or else on the hub."""
    if not Path(name).expanduser().is_dir():
        return HubFiles(name, revision)
    if revision is not None:
        raise ValueError(
            f"{name!r} is a folder, which has no revision {revision!r}. Leave revision out, or "
            "rename the folder if you mean the model on the hub."
        )
    return Files(name)


def last_changes(name: str) -> tuple[tuple[Path, int], ...]:
    """When each file of a model in a folder was written. A name on the hub has none."""
    folder = Path(name).expanduser().absolute()
    kinds = "*.json", "*.onnx*", "*.safetensors"
    paths = [path for kind in kinds for at in ("", "*/") for path in folder.glob(at + kind)]
    return tuple((path, path.stat().st_mtime_ns) for path in sorted(paths) if path.exists())


def _weights_beside(graph: Path) -> set[str]:
    """The files that a graph takes weights from, which ONNX Runtime has no way to tell."""
    if not (graph.exists() and graph.stat().st_size):
        return set()
    names = set()
    with graph.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        for digits, start in [(found[1], found.end()) for found in _LOCATION.finditer(content)]:
            length = sum(digit % 128 * 128**place for place, digit in enumerate(digits))
            names.add(content[start : start + length].decode(errors="replace"))
    return names
