"""Builds any task's network from the `model` keys."""

import copy
import functools

import torch
from safetensors.torch import load_model, save_model
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn

from pupiltune_spaces.config import ModelSettings
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.files import replacing
from pupiltune_spaces.plugins import users_class
from pupiltune_trainables.models.classifier import Classifier
from pupiltune_trainables.models.encoders import timm_name
from pupiltune_trainables.models.fcos import Fcos
from pupiltune_trainables.models.gan import Discriminator
from pupiltune_trainables.models.segmenter import segmenter
from pupiltune_trainables.weight_files import encoder_file


class Normalized(nn.Module):
    """A network that takes images [N, 3, H, W] in 0–255."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network
        expected = getattr(network, "normalization", (IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD))
        for name, values in zip(("mean", "deviation"), expected, strict=True):
            self.register_buffer(name, 255 * torch.tensor(values).view(3, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        return self.network((images - self.mean) / self.deviation)


def encoder_of(network: nn.Module) -> nn.Module:
    return network.get_submodule("network.encoder")


def channel_axis(encoder: nn.Module) -> int:
    """Of the features that it hands on."""
    return -1 if getattr(encoder, "output_fmt", None) == "NHWC" else 1


def untrained_network(model: ModelSettings, classes: int, shape: tuple[int, int]) -> Normalized:
    return Normalized(_built(model, classes, shape, pretrained=False))


def initial_network(model: ModelSettings, classes: int, shape: tuple[int, int], seed: int) -> Normalized:
    """The network before its first step, the same in every process."""
    return copy.deepcopy(_initial(model, classes, shape, seed))


@functools.lru_cache(maxsize=2)  # a search's trials all start alike, and a method may train two networks
def _initial(model: ModelSettings, classes: int, shape: tuple[int, int], seed: int) -> Normalized:
    weights = pretrained_encoder(model, shape) if model.fetches_encoder else None
    torch.manual_seed(seed)
    network = untrained_network(model, classes, shape)
    if weights:
        load_model(encoder_of(network), weights)
    return network.to(memory_format=torch.channels_last)


def pretrained_encoder(model: ModelSettings, shape: tuple[int, int]) -> str:
    """The file with the encoder's weights. Only the first call on a machine contacts the model hub."""
    path = encoder_file(model, shape)
    if not path.exists():
        try:
            encoder = _built(model, 2, shape, pretrained=True).get_submodule("encoder")
        except Exception as error:
            raise InputError(
                f"The pretrained weights of model.encoder={model.encoder} could not be fetched: "
                f"{str(error).strip().splitlines()[0]:.200}\n"
                "Run once with access to huggingface.co, or set model.pretrained=false."
            ) from None
        with replacing(path) as scratch:
            save_model(encoder, str(scratch))
    return str(path)


def _built(model: ModelSettings, classes: int, shape: tuple[int, int], *, pretrained: bool) -> nn.Module:
    if model.is_users_own:
        return _users_own(model, classes, shape)
    match model.arch.lower():
        case "fcos":
            return Fcos(timm_name(model.encoder), classes, pretrained=pretrained, **model.options)
        case "classifier":
            return Classifier(timm_name(model.encoder), classes, pretrained=pretrained, **model.options)
        case "discriminator":
            return Discriminator(classes, shape, **model.options)
        case _:
            return segmenter(model, classes, shape, pretrained=pretrained)


def _users_own(model: ModelSettings, classes: int, shape: tuple[int, int]) -> nn.Module:
    network = users_class(model.arch, nn.Module, "torch.nn.Module")(classes, shape, **model.options)
    if not isinstance(getattr(network, "encoder", None), nn.Module):
        raise InputError(
            f"model.arch: {model.arch} has no submodule `encoder`. Give its first half that name."
        )
    return network
