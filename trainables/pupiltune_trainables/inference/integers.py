"""The network in 8-bit integers, on OpenVINO: about three times as fast on a CPU, and checked as it goes."""

import sys
import threading
from pathlib import Path
from types import ModuleType

import numpy as np
import torch
from torch import Tensor, nn

from pupiltune_trainables.data.findings import count
from pupiltune_trainables.inference.model import Fitted, Model
from pupiltune_trainables.inference.prediction import Prediction
from pupiltune_trainables.inference.quantising import quantised

NEEDS = ("onnxruntime", "onnxscript", "openvino")
_EARLY_CHECKS, _CHECK_EVERY = (0, 16, 64), 128


def _openvino() -> ModuleType:
    """Its model converter reports each import to its makers. We need none, and it is optional."""
    converter = "openvino.tools.ovc"
    if "openvino" not in sys.modules:
        sys.modules[converter] = None  # type: ignore[assignment]
    try:
        import openvino
    finally:
        if sys.modules.get(converter) is None:
            sys.modules.pop(converter, None)
    return openvino


class _Compiled(nn.Module):
    """Stands in for the torch network. Each calling thread gets a core of its own."""

    def __init__(self, path: Path, threads: int) -> None:
        super().__init__()
        settings = {
            "NUM_STREAMS": str(threads),
            "INFERENCE_NUM_THREADS": threads,
            "INFERENCE_PRECISION_HINT": "f32",
            "ENABLE_CPU_PINNING": False,
        }
        self._compiled = _openvino().Core().compile_model(path, "CPU", settings)
        self._own = threading.local()

    def forward(self, images: Tensor) -> Tensor:
        if not hasattr(self._own, "request"):
            self._own.request = self._compiled.create_infer_request()
        results = [self._own.request.infer(image[None].contiguous().numpy())[0] for image in images]
        return torch.from_numpy(np.concatenate(results))


class CheckedIntegers:
    """For one video. Some frames go through torch as well. Once the two agree too little, torch does the rest."""

    def __init__(self, model: Model) -> None:
        self._exact = model
        self._quick = model.with_network(_Compiled(quantised(model), model.hardware.threads))
        self._agreements: list[float] = []
        self._given_up_at: int | None = None

    def predict(self, fitted: Fitted, number: int) -> Prediction:
        if self._given_up_at is not None:
            return self._exact.predict(fitted)
        quick = self._quick.predict(fitted)
        if number not in _EARLY_CHECKS and number % _CHECK_EVERY:
            return quick
        exact = self._exact.predict(fitted)
        self._agreements.append(exact.agreement(quick.array))
        if np.mean(self._agreements) >= exact.LEAST_AGREEMENT:
            return quick
        self._given_up_at = number
        return exact

    def verdict(self) -> str:
        share, frames = np.mean(self._agreements), count(len(self._agreements), "checked frame")
        checked = f"the 8-bit network agreed with torch on {share:.2%} of the pixels of {frames}"
        if self._given_up_at is None:
            return f"{checked}."
        return f"{checked}, which is too little. Torch took over near frame {self._given_up_at}."
