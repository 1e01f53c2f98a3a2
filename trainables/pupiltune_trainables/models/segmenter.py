"""Builds a segmentation network from the `model` keys."""

import segmentation_models_pytorch as smp
from torch import nn

from pupiltune_spaces.config import ModelSettings
from pupiltune_spaces.errors import InputError, suggest
from pupiltune_trainables.models.dinov2 import DINOV2
from pupiltune_trainables.models.encoders import full_name
from pupiltune_trainables.models.plain_unet import PlainUnet
from pupiltune_trainables.models.subpixel import use_subpixel_blocks
from pupiltune_trainables.models.swin_unet import SwinUnet


def segmenter(model: ModelSettings, classes: int, shape: tuple[int, int], *, pretrained: bool) -> nn.Module:
    arch = model.arch.lower()
    if arch == "swin-unet":
        return SwinUnet(classes, shape, pretrained=pretrained)
    if arch == "plain-unet":
        return PlainUnet(classes, **model.options)
    if arch not in smp.MODEL_ARCHITECTURES_MAPPING:
        known = [*smp.MODEL_ARCHITECTURES_MAPPING, "swin-unet", "plain-unet"]
        raise InputError(f"model.arch is {model.arch!r}, which is no architecture. {suggest(arch, known)}")
    encoder = full_name(model.encoder)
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
    use_subpixel_blocks(network)
    return network
