"""What `model.encoder` names."""

import timm
from torch import nn

from pupiltune_spaces.errors import InputError, suggest

# The plain ResNets come with timm's ImageNet weights, which are stronger than the original ones.
_ALIASES = {f"resnet{depth}": f"tu-resnet{depth}.a1_in1k" for depth in (18, 34, 50, 101, 152)}


def full_name(encoder: str) -> str:
    """As SMP has it, with `tu-` before a timm model."""
    return _ALIASES.get(encoder, encoder)


def timm_name(encoder: str) -> str:
    if not timm.is_model(name := full_name(encoder).removeprefix("tu-")):
        raise InputError(
            f"model.encoder is {encoder!r}, which is no timm model. {suggest(name, timm.list_models()):.200}"
        )
    return name


def normalization_of(encoder: nn.Module) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The mean and the deviation that a timm model was trained with."""
    trained_with = timm.data.resolve_model_data_config(encoder)
    return trained_with["mean"], trained_with["std"]
