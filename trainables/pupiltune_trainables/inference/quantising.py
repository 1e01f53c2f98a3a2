"""Turns a network's convolutions into 8-bit integers."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
import xxhash

from pupiltune_spaces.files import cache_folder, replacing
from pupiltune_trainables.inference.converting import as_onnx, quietly
from pupiltune_trainables.inference.model import Model
from pupiltune_trainables.inference.subpixel import with_subpixel_blocks

_LARGEST_WEIGHT = 64  # onnxruntime's reduced range: with all 8 bits, AVX2's sums overflow


def quantised(model: Model) -> Path:
    """Made once for each model. The ranges come from the run's stored frames, so no video affects another."""
    if not (stored := model.stored_frames()):
        raise FileNotFoundError(f"{model.folder.path} has lost its sample frames")
    frames = np.stack(stored).transpose(0, 3, 1, 2).astype(np.float32, order="C")
    key = xxhash.xxh3_128(model.folder.weights_file.read_bytes())
    code = [file.read_bytes() for file in (Path(__file__), Path(__file__).with_name("subpixel.py"))]
    for part in (frames.tobytes(), model.config.model.model_dump_json().encode(), *code):
        key.update(part)
    if not (path := cache_folder() / "quantised" / f"{key.hexdigest()}.onnx").exists():
        with replacing(path) as scratch, quietly():
            _quantise(model, frames, scratch)
    return path


def _quantise(model: Model, frames: np.ndarray, path: Path) -> None:
    from onnx import numpy_helper
    from onnxruntime.quantization import QuantType, quantize_static

    example = torch.from_numpy(frames[:1])
    converted = as_onnx(with_subpixel_blocks(model.network, example), example.shape)
    # The last one is cheap, and its errors would go straight into the logits.
    *convolutions, head = (node for node in converted.graph.node if node.op_type == "Conv")
    names = {node.input[1] for node in convolutions}
    for weights in converted.graph.initializer:
        if weights.name in names:
            weights.CopyFrom(numpy_helper.from_array(rounded(numpy_helper.to_array(weights)), weights.name))
    feeds = ({"images": frame[None]} for frame in frames)
    quantize_static(
        converted,
        path,
        SimpleNamespace(get_next=lambda: next(feeds, None)),
        op_types_to_quantize=["Conv"],
        nodes_to_exclude=[head.name],
        activation_type=QuantType.QUInt8,
        per_channel=True,
        reduce_range=True,
        extra_options={"OpTypesToExcludeOutputQuantization": ["Conv"]},
    )


def rounded(weights: np.ndarray) -> np.ndarray:
    """Weights [out, in, h, w] on each output's grid, with errors that cancel within a kernel and across them.

    Neighbouring pixels are alike, so it is the sum of the errors that counts (SQuant: Guo et al., ICLR 2022).
    """
    step = abs(weights).max((1, 2, 3), keepdims=True).clip(1e-30) / _LARGEST_WEIGHT
    exact = (weights / step).reshape(*weights.shape[:2], -1)
    whole = np.rint(exact)
    errors = exact - whole
    owed = np.diff(np.rint(errors.sum(2).cumsum(1)), axis=1, prepend=0)[..., None]
    nearness = np.argsort(np.argsort(-np.sign(owed) * errors, axis=2), axis=2)
    whole += np.sign(owed) * (nearness < abs(owed)) * (abs(whole) < _LARGEST_WEIGHT)
    return whole.reshape(weights.shape) * step
