import re

import pytest
import SimpleITK
import torch

import pupiltune
from pupiltune.inputs import load_study
from pupiltune_spaces.config import ModelSettings
from pupiltune_trainables.data.generated_tools import SCENARIOS, ToolVideo, write_tool_videos
from pupiltune_trainables.models.network import untrained_network


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tools")
    write_tool_videos(
        folder, videos={"train": 2, "val": 1, "test": 1}, frames=4, shape=(48, 64), labeled_every=2
    )
    for mask in folder.glob("labels/*.png"):  # to NIfTI, as ITK-SNAP saves them
        SimpleITK.WriteImage(SimpleITK.ReadImage(mask), mask.with_suffix(".nii.gz"))
        mask.unlink()
    manifest = folder / "manifest.csv"
    manifest.write_text(re.sub(r"(labels/\w+)\.png", r"\1.nii.gz", manifest.read_text()))
    return folder


def test_the_preset_is_the_plain_u_net(tools):
    config = load_study("tool-unet", tools, ()).base
    with torch.device("meta"):
        network = untrained_network(config.model, 2, config.data.shape)
        assert network(torch.zeros(1, 3, *config.data.shape)).shape == (1, 2, 600, 800)
    blocks = [(3, 64), (64, 128), (128, 256), (256, 512), (512, 256), (256, 128), (128, 64)]
    expected = (
        sum(9 * out * (into + out) for into, out in blocks) + 4 * (512 * 256 + 256 * 128 + 128 * 64) + 128
    )
    assert sum(weights.numel() for weights in network.parameters() if weights.ndim == 4) == expected


@pytest.mark.parametrize(("grey", "greyed"), [("blue", {"fluorescent"}), ("all", {"regular", "fluorescent"})])
def test_frames_are_turned_grey_by_their_light(grey, greyed):
    options = {"channels": [4, 8], "grey": grey}
    model = ModelSettings(arch="plain-unet", pretrained=False, options=options)
    network = untrained_network(model, 2, (48, 64)).eval()
    for light, tools in SCENARIOS:
        frame = torch.from_numpy(ToolVideo((48, 64), light, tools).frame(0)[0]).permute(2, 0, 1)[None].float()
        as_grey = frame.amax(1, keepdim=True).expand_as(frame)
        assert torch.allclose(network(frame), network(as_grey), atol=1e-5) == (light in greyed)


def test_it_learns_tools_from_nifti_labels_with_mean_teacher(tools, tmp_path):
    values = {"data.size": [48, 64], "model.options.channels": [8, 16], "method.name": "mean-teacher"}
    values |= {"optimizer.lr": 0.02, "train.steps": 80, "train.validations": 1, "train.threads": 1}
    scores = pupiltune.train("tool-unet", data=tools, out=tmp_path, overrides=values).scores
    assert scores["dice"].to_numpy().mean() > 0.5
