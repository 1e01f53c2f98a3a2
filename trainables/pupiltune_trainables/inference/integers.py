"""The network in 8-bit integers, on OpenVINO: faster on a CPU, and checked as it goes."""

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
_CHECK_EVERY, _CHECK_IN_DOUBT = 128, 16  # frames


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
        # Two threads deadlock if both make a process's first call.
        self(torch.zeros(*self._compiled.input().shape))

    def forward(self, images: Tensor) -> Tensor:
        if not hasattr(self._own, "request"):
            self._own.request = self._compiled.create_infer_request()
        results = [self._own.request.infer(image[None].contiguous().numpy())[0] for image in images]
        return torch.from_numpy(np.concatenate(results))


class CheckedIntegers:
    """For one video. Some frames go through torch as well, which takes over for as long as the two agree too little."""

    def __init__(self, model: Model) -> None:
        self._exact = model
        self._quick = model.with_network(_Compiled(quantised(model), model.hardware.threads))
        self._agreements: list[float] = []
        self._in_doubt, self._by_torch = False, 0

    def predict(self, fitted: Fitted, number: int) -> Prediction:
        if number % (_CHECK_IN_DOUBT if self._in_doubt else _CHECK_EVERY):
            if not self._in_doubt:
                return self._quick.predict(fitted)
            self._by_torch += 1
            return self._exact.predict(fitted)
        exact = self._exact.predict(fitted)
        quick = self._quick.predict(fitted).array
        self._agreements.append(agreement := exact.agreement(quick))
        self._in_doubt = agreement < exact.LEAST_AGREEMENT or exact.loses_a_class(quick)
        return exact

    def verdict(self) -> str:
        share, frames = np.mean(self._agreements), count(len(self._agreements), "checked frame")
        checked = f"the 8-bit network agreed with torch on {share:.2%} of the pixels of {frames}."
        if not self._by_torch:
            return checked
        return f"{checked} Torch did {count(self._by_torch, 'more frame')}, where they agreed too little."
