"""Sentence embeddings from an ONNX model, on one CPU thread."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import huggingface_hub
import numpy as np
from huggingface_hub.errors import HFValidationError
from tokenizers import Tokenizer

from contextloop._errors import InvalidSetting, Unavailable
from contextloop._recall.runtime import open_session

_TOKENIZER = "tokenizer.json"
_GRAPHS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
"""In order of preference: an 8-bit model is a quarter of the size, and faster."""
_TRUNCATION = {"max_length": 256, "direction": "Right", "strategy": "LongestFirst", "stride": 0}
_EXPECTED = f"expected a folder or a Hugging Face model with {_TOKENIZER} and model.onnx or onnx/model.onnx"


class Embedder:
    """Turns text into the mean of its tokens' vectors, at unit length. Safe across threads.

    `fingerprint` is a digest of the model's files. Vectors can be compared only where it is the same.
    """

    def __init__(self, model: str | os.PathLike[str]) -> None:
        """Raises `InvalidSetting` for what is no such model, and `Unavailable` if it cannot be fetched."""
        folder = Path(model).expanduser()
        files = _files_in(folder) if folder.is_dir() else _fetch(os.fspath(model))
        if files is None:
            raise InvalidSetting(f"the recall model {os.fspath(model)!r} lacks a file; {_EXPECTED}")
        try:
            self._tokenizer = _tokenizer(files[0])
            self._session = open_session(files[1])
            self._inputs = [each.name for each in self._session.get_inputs()]
            self.dimensions = len(self.embed("probe")) // np.float32().itemsize
        except ModuleNotFoundError:
            raise
        except Exception as error:  # ONNX Runtime's errors have no base of their own.
            raise InvalidSetting(f"could not load the recall model in {files[0].parent}: {error}") from error
        self.fingerprint = "".join(map(_digest, files))

    def embed(self, text: str) -> bytes:
        """The vector, as 32-bit floats.

        Texts are never batched: an 8-bit model scales by the batch, so a vector would depend on its company.
        """
        encoding = self._tokenizer.encode(text)
        columns = {
            "input_ids": encoding.ids,
            "attention_mask": encoding.attention_mask,
            "token_type_ids": encoding.type_ids,
        }
        feed = {name: np.array([columns[name]], np.int64) for name in self._inputs}
        mean = np.atleast_2d(self._session.run(None, feed)[0][0]).mean(axis=0)
        return bytes((mean / np.linalg.norm(mean)).astype(np.float32).tobytes())


def _tokenizer(path: Path) -> Any:
    """Agents' other packages often hold `tokenizers` below version 1, which has no `compile`."""
    described = json.loads(path.read_bytes()) | {"padding": None, "truncation": _TRUNCATION}
    tokenizer = Tokenizer.from_str(json.dumps(described))
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


def _files_in(folder: Path) -> tuple[Path, Path] | None:
    graph = next((folder / name for name in _GRAPHS if (folder / name).is_file()), None)
    return (folder / _TOKENIZER, graph) if graph and (folder / _TOKENIZER).is_file() else None


def _fetch(name: str) -> tuple[Path, Path] | None:
    """The model's files in the hub's cache. One that is there is used as it is, with no request."""
    try:
        cached = huggingface_hub.try_to_load_from_cache(name, _TOKENIZER)
        if isinstance(cached, str) and (files := _files_in(Path(cached).parent)):
            return files
        offered = huggingface_hub.list_repo_files(name)
        wanted = [_TOKENIZER, *[graph for graph in _GRAPHS if graph in offered][:1]]
        return _files_in(Path(str(huggingface_hub.snapshot_download(name, allow_patterns=wanted))))
    except HFValidationError:
        raise InvalidSetting(f"the recall model {name!r} is no folder and no name; {_EXPECTED}") from None
    except Exception as error:  # The hub's client lets through the errors of whichever HTTP library it uses.
        raise Unavailable(
            f"could not fetch the recall model {name!r} from the Hugging Face hub: {error}; "
            "check its name, or download it and give its folder as the model"
        ) from error


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
