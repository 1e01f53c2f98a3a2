import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

import pupiltune
from pupiltune import InputError, TrainingError
from pupiltune_spaces.files import dump_yaml, read_yaml
from pupiltune_trainables.inference import export

ALONE = """
import json, sys
import numpy as np, onnxruntime
session = onnxruntime.InferenceSession("model.onnx")
frames = np.load("frames.npz")
np.savez("masks.npz", **{name: session.run(None, {"frame": frames[name]})[0] for name in frames})
print(session.get_modelmeta().custom_metadata_map["classes"])
"""


@pytest.mark.parametrize(
    "changes",
    [
        {"data": {"fit": "pad", "crop": {"left": 7, "top": 3}}},
        {"data": {"resize": "nearest"}, "scoring": {"largest_region": True, "flips": True}},
    ],
)
def test_the_file_needs_only_onnxruntime_and_numpy(videos, run, tmp_path, changes):
    config = read_yaml(file := shutil.copytree(run, tmp_path / "run") / "config.yaml")
    file.write_text(dump_yaml(config | {key: config[key] | changes[key] for key in changes}))
    pupiltune.export(file.parent, out=tmp_path / "model.onnx")
    frame = np.array(Image.open(min((videos / "test" / "images").iterdir())))
    frames = {str(size): cv2.resize(frame, size) for size in [(64, 48), (31, 27), (333, 201), (150, 420)]}
    np.savez(tmp_path / "frames.npz", **frames)
    for name in ("numpy", "numpy.libs", "onnxruntime"):
        (tmp_path / name).symlink_to(Path(np.__file__).parents[1] / name)
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
    alone = subprocess.run([sys.executable, "-SEc", ALONE], cwd=tmp_path, capture_output=True, text=True)
    model = pupiltune.load(file.parent)
    assert json.loads(alone.stdout or "0") == model.classes, alone.stderr
    for name, mask in np.load(tmp_path / "masks.npz").items():
        assert mask.dtype == np.uint8 and len(np.unique(mask)) > 1
        assert np.mean(mask == model(frames[name])) > 0.99
    card = (tmp_path / "model.md").read_text()
    assert "not a medical device" in card and "| Labelled | 12 | 6 |" in card and "test: 8 images" in card
    for private in (str(videos), "video0", "site-packages"):
        assert private not in card and private.encode() not in (tmp_path / "model.onnx").read_bytes()


def test_a_model_that_differs_from_torch_is_not_written(run, tmp_path, monkeypatch):
    monkeypatch.setattr(
        export, "_FITTING", export._FITTING.replace("Pad(resized, padding, , plane_axes)", "Sqrt(resized)")
    )
    with pytest.raises(TrainingError, match="agreement with torch"):
        pupiltune.export(run, out=tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_notes_are_kept_and_a_missing_extra_is_named(run, tmp_path, monkeypatch):
    (tmp_path / "notes.md").write_text("mine")
    with pytest.raises(InputError, match=r"notes\.md exists"):
        pupiltune.export(run, out=tmp_path / "notes.onnx")
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    with pytest.raises(InputError, match=r"pupiltune\[export\]"):
        pupiltune.export(run, out=tmp_path / "model.onnx")
