"""A trained model, which prepares frames and reads the network's output exactly as scoring does."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from pupiltune_analysis.classification import operating_threshold
from pupiltune_spaces.config import Config
from pupiltune_spaces.errors import InputError
from pupiltune_trainables.data import limits
from pupiltune_trainables.data.feed import as_input, on_device
from pupiltune_trainables.data.fitting import Fitting, cropped, half_of
from pupiltune_trainables.data.formats import images
from pupiltune_trainables.data.formats.reading import reading
from pupiltune_trainables.hardware import Hardware
from pupiltune_trainables.inference.boxes import Boxes
from pupiltune_trainables.inference.masks import Mask
from pupiltune_trainables.inference.prediction import Placement, Prediction
from pupiltune_trainables.inference.probabilities import Probabilities
from pupiltune_trainables.run_folder import RunFolder
from pupiltune_trainables.scoring import Scorer
from pupiltune_trainables.tasks import task_of

PREDICTIONS: dict[str, type[Prediction]] = {
    "segmentation": Mask,
    "detection": Boxes,
    "classification": Probabilities,
}


class Fitted(NamedTuple):
    frame: np.ndarray
    """Upright RGB, at its own size."""
    inputs: np.ndarray
    """uint8 [1, H, W, 3] at the network's size, or 2 with `data.halves`."""
    placement: Placement


@dataclass(frozen=True)
class Model:
    folder: RunFolder
    config: Config
    classes: list[str]
    hardware: Hardware
    network: nn.Module
    threshold: float | None = None
    """With two classes to tell apart, the probability from which the second is decided on."""

    @classmethod
    def load(cls, folder: RunFolder, config: Config, hardware: Hardware) -> Self:
        scorer, classifies = Scorer.of_run(folder, config, hardware), config.data.task == "classification"
        threshold = operating_threshold(scorer.validation) if classifies else None
        return cls(folder, config, list(scorer.task.classes), hardware, scorer.network.eval(), threshold)

    def with_network(self, network: nn.Module) -> Self:
        return replace(self, network=network)

    @property
    def kind(self) -> type[Prediction]:
        return PREDICTIONS[self.config.data.task]

    @property
    def predictor(self) -> nn.Module:
        return task_of(self.config, self.classes).predictor(self.network)

    def __call__(self, frame: np.ndarray) -> np.ndarray:
        """The prediction for a grey, RGB or RGBA frame, in that frame's pixels."""
        return self.predict(self.fit(_as_rgb(np.asarray(frame)), "The frame")).array

    def fit(self, frame: np.ndarray, name: str, reduced: np.ndarray | None = None) -> Fitted:
        data, (height, width) = self.config.data, frame.shape[:2]
        fitting = Fitting.of(data)
        kept = cropped(data.crop, height, width, name)
        parts = [frame[kept]]
        if data.halves:
            left, right = (frame[kept[0], half_of(kept[1], half)] for half in ("left", "right"))
            parts = [left, cv2.flip(right, 1)]
        size = parts[0].shape[:2]
        inputs = np.stack(
            [fitting.image(part, *size)[0] for part in (parts if reduced is None else [reduced])]
        )
        return Fitted(frame, inputs, Placement((height, width), kept, fitting.window(*size)))

    def read(self, path: str) -> Fitted:
        """Training takes a large JPEG from a reduced decoding, so the network gets that here too."""
        data = self.config.data
        with reading(path, "images"):
            content = limits.read_bytes(path)
        least = Fitting.of(data).least_side(cut=bool(data.crop or data.halves))
        pixels, *shape = images.decode(content, path, least)
        if list(pixels.shape[:2]) == shape:
            return self.fit(pixels, path)
        return self.fit(images.decode(content, path).pixels, path, reduced=pixels)

    def run(self, network: nn.Module, inputs: np.ndarray) -> Tensor:
        """The output for uint8 [N, H, W, 3]."""
        with torch.no_grad(), self.hardware.autocast():
            return network(as_input(on_device(inputs, self.hardware.device)))

    def predict(self, fitted: Fitted) -> Prediction:
        array = self.kind.array_of(self.run(self.predictor, fitted.inputs), fitted.placement)
        return self.kind(array, self.classes, self.threshold)

    def stored_frames(self) -> list[np.ndarray]:
        """The few validation and test frames that the run keeps, at the network's size."""
        return [sample.image for sample in [*self.folder.preview(), *self.folder.samples()]]


def _as_rgb(frame: np.ndarray) -> np.ndarray:
    channels = frame.shape[2] if frame.ndim == 3 else 1
    if (
        frame.ndim not in (2, 3)
        or channels not in (1, 3, 4)
        or not frame.size
        or frame.dtype.kind not in "uif"
    ):
        raise InputError(
            f"A frame must be numbers of shape [height, width], or with 1, 3 (RGB) or 4 channels last. "
            f"This one is {frame.dtype} of shape {list(frame.shape)}."
        )
    try:
        frame = np.ascontiguousarray(images.eight_bits(np.atleast_3d(frame)[..., :3]))
    except ValueError as error:
        raise InputError(f"The frame cannot be used: {error}. Give it before any normalisation.") from None
    return cv2.cvtColor(frame, cv2.COLOR_GRAY2RGB) if channels == 1 else frame
