"""Final weights and checkpoints. Neither is ever read by unpickling arbitrary objects."""

import io
import json
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import nn

from pupiltune_spaces.errors import InputError
from pupiltune_spaces.files import replacing
from pupiltune_trainables.hardware import Hardware
from pupiltune_trainables.methods.base import Method
from pupiltune_trainables.models.segmenter import untrained_segmenter
from pupiltune_trainables.run_folder import RunFolder


def save_weights(network: nn.Module, classes: Sequence[str], path: Path) -> None:
    tensors = {name: tensor.contiguous() for name, tensor in network.state_dict().items()}
    _write(path, save(tensors, metadata={"format": "pt", "pupiltune": "1", "classes": json.dumps(classes)}))


def _write(path: Path, content: bytes | memoryview) -> None:
    """Through Python's own files, for which a full disk is an OSError."""
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def trained_network(folder: RunFolder, hardware: Hardware) -> nn.Module:
    config = folder.config()
    network = untrained_segmenter(config.model, len(folder.record().classes), config.data.shape)
    try:
        network.load_state_dict(load_file(folder.weights_file))
    except (FileNotFoundError, SafetensorError) as error:
        raise InputError(
            f"{folder.weights_file} cannot be read ({error}). Restore it, or train again."
        ) from None
    return network.to(hardware.device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def save_checkpoint(method: Method, progress: dict[str, Any], path: Path) -> None:
    parts = {name: part.state_dict() for name, part in method.parts().items()}
    torch.save({"format": 1, "parts": parts, "progress": progress}, content := io.BytesIO())
    _write(path, content.getbuffer())


def load_checkpoint(method: Method, path: Path) -> dict[str, Any] | None:
    """Restores the method, and returns the progress that was saved with it.

    Without a whole checkpoint the run starts over, which costs time and gives the same result.
    """
    if not zipfile.is_zipfile(path):
        return None
    checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    for name, part in method.parts().items():
        part.load_state_dict(checkpoint["parts"][name])
    return checkpoint["progress"]
