import numpy as np
import pytest
import segmentation_models_pytorch as smp
import timm
import torch
from timm.models.swin_transformer import SwinTransformerBlock
from torch.utils.flop_counter import FlopCounterMode

from pupiltune_spaces.config import ModelSettings
from pupiltune_trainables.models.network import initial_network
from pupiltune_trainables.tasks.segmentation import mask_of


def test_the_encoder_keeps_its_pretrained_weights():
    encoder = initial_network(ModelSettings(encoder="resnet18"), 5, (64, 64), seed=3).network.encoder.model
    published = timm.create_model("resnet18.a1_in1k", pretrained=True).state_dict()
    assert all(torch.equal(tensor, published[name]) for name, tensor in encoder.state_dict().items())


@pytest.mark.parametrize("arch", ["deeplabv3plus", "upernet", "swin-unet"])
def test_the_papers_baselines_give_a_mask_of_the_inputs_size(arch):
    network = initial_network(ModelSettings(arch=arch, encoder="resnet18", pretrained=False), 5, (64, 96), 0)
    logits = network(255 * torch.rand(2, 3, 64, 96))
    assert logits.shape == (2, 5, 64, 96)


def test_swin_unet_has_swin_blocks_on_both_sides():
    network = initial_network(ModelSettings(arch="swin-unet", pretrained=False), 9, (224, 224), 0).network
    blocks = [
        sum(isinstance(part, SwinTransformerBlock) for part in side.modules())
        for side in (network.encoder, network.stages)
    ]
    assert blocks == [12, 6]
    assert not any(isinstance(part, torch.nn.Conv2d) for part in network.stages.modules())


def test_a_mask_is_the_argmax_of_enlarged_logits():
    logits = torch.randn(5, 8, 8, generator=torch.Generator().manual_seed(0))
    expected = torch.nn.functional.interpolate(logits[None], (30, 41), mode="bilinear")[0].argmax(0)
    assert np.array_equal(mask_of(logits, (30, 41)), expected)


def test_dinov2_gives_the_published_networks_features():
    segmenter = initial_network(ModelSettings(arch="fpn", encoder="dinov2"), 5, (64, 96), seed=3).eval()
    published = timm.create_model("vit_small_patch14_dinov2.lvd142m", pretrained=True, dynamic_img_size=True)
    images = torch.randn(1, 3, 64, 96, generator=torch.Generator().manual_seed(0))
    patches = torch.nn.functional.interpolate(images, (56, 84), mode="bilinear")
    tokens = published.eval().forward_features(patches)[:, 1:].unflatten(1, (4, 6)).movedim(-1, 1)
    torch.testing.assert_close(
        segmenter.network.encoder(images)[-1], torch.nn.functional.avg_pool2d(tokens, 2), atol=1e-4, rtol=0
    )
    assert segmenter(images[..., :32]).shape == (1, 5, 64, 32)


def test_the_unet_trains_as_smps_own_does():
    options = {"encoder_depth": 4, "decoder_channels": [8, 8, 8, 8]}
    ours = initial_network(
        ModelSettings(encoder="tu-resnet10t", pretrained=False, options=options), 3, (64, 96), 0
    ).network.double()
    theirs = smp.Unet("tu-resnet10t", encoder_weights=None, classes=3, **options).double()
    theirs.load_state_dict(ours.state_dict())
    images = torch.randn(6, 3, 64, 96, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    work, results = [], []
    for network in (ours, theirs):
        with FlopCounterMode(display=False) as counter:
            logits = network(images)
        logits.square().mean().backward()
        work.append(counter.get_total_flops())
        results.append((logits, [each.grad for each in network.parameters()], network.state_dict()))
    torch.testing.assert_close(*results)
    assert work[0] < work[1]
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
        ours_off, theirs_off = ((each.float()(images.float()) - logits).norm() for each in (ours, theirs))
    assert ours_off < 1.25 * theirs_off
