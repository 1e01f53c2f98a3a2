"""Final weights and checkpoints. Neither is ever read by unpickling arbitrary objects."""

import io
import json
import pickle
import zipfile
from collections.abc import Sequence
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import nn

from pupiltune_spaces.errors import InputError, TrainingError
from pupiltune_spaces.files import write_bytes
from pupiltune_spaces.places import Place
from pupiltune_trainables.hardware import Hardware
from pupiltune_trainables.methods.base import Method
from pupiltune_trainables.models.network import untrained_network
from pupiltune_trainables.run_folder import RunFolder


def save_weights(network: nn.Module, classes: Sequence[str], path: Place) -> None:
    tensors = {  # copies, as safetensors refuses a layer that has two names
        name: tensor.clone(memory_format=torch.contiguous_format)
        for name, tensor in network.state_dict().items()
    }
    write_bytes(
        path, save(tensors, metadata={"format": "pt", "pupiltune": "1", "classes": json.dumps(classes)})
    )


def trained_network(folder: RunFolder, hardware: Hardware) -> nn.Module:
    config = folder.config()
    network = untrained_network(config.model, len(folder.record().classes), config.data.shape)
    try:
        network.load_state_dict(load(folder.weights_file.read_bytes()))
    except (FileNotFoundError, SafetensorError) as error:
        raise InputError(
            f"{folder.weights_file} cannot be read ({error}). A search keeps the models of its best trials only. "
            f"Train this one again with: pupiltune train {folder.config_file} --out DIR"
        ) from None
    return network.to(hardware.device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def checkpoint_of(method: Method, progress: dict[str, Any]) -> memoryview:
    parts = {name: part.state_dict() for name, part in method.parts().items()}
    torch.save({"format": 1, "parts": parts, "progress": progress}, content := io.BytesIO())
    return content.getbuffer()


def load_checkpoint(method: Method, path: Place) -> dict[str, Any]:
    """Restores the method, and returns the progress that was saved with it.

    Without a sound checkpoint the run starts over, which costs time and gives the same result.
    """
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        return {}
    try:
        if zipfile.ZipFile(
            io.BytesIO(content)
        ).testzip():  # torch does not look at the checksums that it writes
            return {}
        checkpoint = torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise TrainingError(
            f"{path} holds more than tensors and plain values, and is not loaded. "
            "Keep other objects out of the method's parts, and delete the file."
        ) from None
    except MemoryError:
        raise
    except Exception:  # damage to an archive's headers shows as almost any error
        return {}
    for name, part in method.parts().items():
        part.load_state_dict(checkpoint["parts"][name])
    return checkpoint["progress"]
