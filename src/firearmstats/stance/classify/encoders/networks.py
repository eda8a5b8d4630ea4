"""Load a pretrained network and its tokenizer, from Hugging Face by name or from a folder. No file's code is run."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from http import HTTPStatus
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firearmstats.core import progress
from firearmstats.core.errors import InputError, optional_module
from firearmstats.stance.classify.encoders.bert import Bert, Singles

MOST_TOKENS = 128
_WEIGHTS = "model.safetensors"
_torch_in_use = threading.Lock()
"""PyTorch spreads one batch over all the cores, so batches take turns."""

Network = Callable[[NDArray[np.int64], NDArray[np.int64]], Singles]
"""From the tokens of texts of one length, and the segment of each token, to the last layer's vector for each."""


def _is_offered(hub: Any, name: str, file: str) -> bool:
    """Whether a model has this file. A mirror may answer with a bare 404, which the library takes for a failure."""
    try:
        return bool(hub.file_exists(name, file))
    except hub.errors.HfHubHTTPError as error:
        if error.response.status_code != HTTPStatus.NOT_FOUND:
            raise
        return False


def _file(name: str, *choices: str) -> Path:
    """Find the first of these files in the model's folder or the Hugging Face cache, or else download it."""
    if Path(name).is_dir():
        found = next((path for choice in choices if (path := Path(name, choice)).is_file()), None)
        if found is None:
            raise InputError(f"The encoder's folder {name} has no {' or '.join(choices)}.")
        return found
    hub = optional_module("huggingface_hub", "encoder")
    try:
        if held := [path for choice in choices if isinstance(path := hub.try_to_load_from_cache(name, choice), str)]:
            return Path(held[0])
        progress.say(f"Downloading {name} from Hugging Face. This happens once.")
        choice = next((choice for choice in choices[:-1] if _is_offered(hub, name, choice)), choices[-1])
        return Path(hub.hf_hub_download(name, choice))
    except Exception as error:
        raise InputError(
            f"Cannot get {choices[-1]} of the encoder {name!r} from Hugging Face ({type(error).__name__}). Check the "
            "name and the network, or give --encoder a folder that holds the model's files."
        ) from error


@contextmanager
def _loading(name: str) -> Iterator[None]:
    """Turn whatever a library raises for a model's files into one message."""
    try:
        yield
    except (InputError, progress.Cancelled, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"The files of the encoder {name!r} are damaged, or of an unknown kind: {error}") from error


@cache
def tokenizer(name: str) -> Any:
    """Load a tokenizer that pads nothing and cuts long texts short."""
    tokenizers = optional_module("tokenizers", "encoder")
    with _loading(name):
        settings = json.loads(_file(name, "tokenizer.json").read_bytes())
        cut = {"max_length": MOST_TOKENS, "strategy": "LongestFirst", "direction": "Right", "stride": 0}
        loaded = tokenizers.Tokenizer.from_str(json.dumps(settings | {"padding": None, "truncation": cut}))
        # From version 1 a tokenizer must be compiled. Transformers still needs an earlier version.
        return loaded.compile() if hasattr(loaded, "compile") else loaded


def _onnx(weights: Path) -> Network:
    """Load a network for ONNX Runtime."""
    runtime = optional_module("onnxruntime", "encoder")
    runtime.disable_telemetry_events()
    session = runtime.InferenceSession(weights, providers=["CPUExecutionProvider"])

    def run(ids: NDArray[np.int64], segments: NDArray[np.int64]) -> Singles:
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(segments)}
        return np.asarray(session.run(None, {entry.name: given[entry.name] for entry in session.get_inputs()})[0])

    return run


@cache
def light_network(name: str) -> Network:
    """Load a network without PyTorch: any in ONNX form, or a BERT as safetensors."""
    safetensors = optional_module("safetensors.numpy", "encoder")
    with _loading(name):
        if (weights := _file(name, "onnx/model.onnx", "model.onnx", _WEIGHTS)).name != _WEIGHTS:
            return _onnx(weights)
        config = json.loads(_file(name, "config.json").read_bytes())
        kind = config["model_type"], config.get("hidden_act"), config.get("position_embedding_type", "absolute")
        if kind != ("bert", "gelu", "absolute"):
            raise InputError(
                f"The encoder {name!r} is not a BERT and has no ONNX form. Use it with --classifier large."
            )
        stored = safetensors.load_file(weights)
        bert = Bert(config, {part.removeprefix("bert."): array.astype(np.float32) for part, array in stored.items()})
        bert(np.zeros((1, MOST_TOKENS), np.int64))
        return lambda ids, _: bert(ids)


def device() -> str:
    """Name the GPU, if PyTorch has one, or else the CPU."""
    torch = optional_module("torch", "large")
    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"


@cache
def large_network(name: str) -> Network:
    """Load a network for PyTorch. A CPU that has bfloat16 instructions uses them, which is several times as fast."""
    torch = optional_module("torch", "large")
    transformers = optional_module("transformers", "large")
    place = device()
    abilities = torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {}
    precision = torch.bfloat16 if place == "cpu" and abilities.get("avx512_bf16") else torch.float32
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with _loading(name):
        _file(name, "config.json")
        model = transformers.AutoModel.from_pretrained(
            _file(name, _WEIGHTS).parent, dtype=precision, use_safetensors=True, trust_remote_code=False
        )
    model.to(place).eval()
    has_segments = getattr(model.config, "type_vocab_size", 0) > 1

    def run(ids: NDArray[np.int64], segments: NDArray[np.int64]) -> Singles:
        given = {"input_ids": ids} | ({"token_type_ids": segments} if has_segments else {})
        with _torch_in_use, torch.inference_mode():
            states = model(**{part: torch.from_numpy(array).to(place) for part, array in given.items()})[0]
            return np.asarray(states.float().cpu().numpy())

    return run
