"""Builds a segmentation network from the `model` keys."""

import copy
import functools

import segmentation_models_pytorch as smp
import torch
from safetensors.torch import load_model, save_model
from torch import Tensor, nn

from pupiltune_spaces.config import ModelSettings
from pupiltune_spaces.errors import InputError, suggest
from pupiltune_spaces.files import replacing
from pupiltune_trainables.models.dinov2 import DINOV2
from pupiltune_trainables.models.swin_unet import SwinUnet
from pupiltune_trainables.weight_files import encoder_file

# The plain ResNets come with timm's ImageNet weights, which are stronger than the original ones.
_ENCODERS = {f"resnet{depth}": f"tu-resnet{depth}.a1_in1k" for depth in (18, 34, 50, 101, 152)}


class Segmenter(nn.Module):
    """Images [N, 3, H, W] in 0–255 to logits [N, classes, H, W]."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network
        self.register_buffer("mean", 255 * torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1))
        self.register_buffer("deviation", 255 * torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        return self.network((images - self.mean) / self.deviation)


def encoder_of(segmenter: nn.Module) -> nn.Module:
    return segmenter.get_submodule("network.encoder")


def untrained_segmenter(model: ModelSettings, classes: int, shape: tuple[int, int]) -> Segmenter:
    return Segmenter(_network(model, classes, shape, pretrained=False))


def initial_segmenter(model: ModelSettings, classes: int, shape: tuple[int, int], seed: int) -> Segmenter:
    """The network before its first step, the same in every process."""
    return copy.deepcopy(_initial(model, classes, shape, seed))


@functools.lru_cache(maxsize=1)  # the trials of a search all start from the same weights
def _initial(model: ModelSettings, classes: int, shape: tuple[int, int], seed: int) -> Segmenter:
    weights = pretrained_encoder(model, shape) if model.fetches_encoder else None
    torch.manual_seed(seed)
    segmenter = untrained_segmenter(model, classes, shape)
    if weights:
        load_model(encoder_of(segmenter), weights)
    return segmenter.to(memory_format=torch.channels_last)


def pretrained_encoder(model: ModelSettings, shape: tuple[int, int]) -> str:
    """The file with the encoder's weights. Only the first call on a machine contacts the model hub."""
    path = encoder_file(model, shape)
    if not path.exists():
        try:
            encoder = _network(model, 2, shape, pretrained=True).get_submodule("encoder")
        except Exception as error:
            raise InputError(
                f"The pretrained weights of model.encoder={model.encoder} could not be fetched: "
                f"{str(error).strip().splitlines()[0]:.200}\n"
                "Run once with access to huggingface.co, or set model.pretrained=false."
            ) from None
        with replacing(path) as scratch:
            save_model(encoder, str(scratch))
    return str(path)


def _network(model: ModelSettings, classes: int, shape: tuple[int, int], *, pretrained: bool) -> nn.Module:
    arch = model.arch.lower()
    if arch == "swin-unet":
        return SwinUnet(classes, shape, pretrained=pretrained)
    if arch not in smp.MODEL_ARCHITECTURES_MAPPING:
        known = [*smp.MODEL_ARCHITECTURES_MAPPING, "swin-unet"]
        raise InputError(f"model.arch is {model.arch!r}, which is no architecture. {suggest(arch, known)}")
    encoder = _ENCODERS.get(model.encoder, model.encoder)
    weights: bool | str | None
    if encoder.startswith("tu-"):
        weights = True
    elif encoder in DINOV2:
        weights = None
    elif encoder in smp.encoders.encoders:
        weights = next(iter(smp.encoders.encoders[encoder]["pretrained_settings"]))
    else:
        raise InputError(
            f"model.encoder is {encoder!r}, which is neither an SMP encoder nor `tu-` and a timm model. "
            + suggest(encoder, smp.encoders.encoders)
        )
    # Transformers are built for one input size.
    sized = {"img_size": shape} if encoder.startswith(("tu-swin", "tu-vit")) else {}
    network = smp.create_model(
        arch, encoder, weights if pretrained else None, classes=classes, **sized | model.options
    )
    if pretrained and encoder in DINOV2:
        network.encoder.load_published()
    return network
