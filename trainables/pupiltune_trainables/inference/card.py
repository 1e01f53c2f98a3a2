"""The model card. It names no file, folder, video or patient, so it can travel with the model."""

import io
import re

from rich.console import Console

from pupiltune_analysis.report.privacy import PUBLIC_DATA_KEYS
from pupiltune_analysis.scores import read_scores
from pupiltune_analysis.terminal import print_scores
from pupiltune_spaces.config import EXECUTION_KEYS
from pupiltune_spaces.files import dump_yaml
from pupiltune_trainables.inference.export import metadata
from pupiltune_trainables.inference.model import Model

_ROLES = {"labeled": "Labelled", "unlabeled": "Unlabelled", "val": "Validation", "test": "Test"}
_USE = """\
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or onnxruntime reports to its makers
import onnxruntime

session = onnxruntime.InferenceSession({file!r})
[result] = session.run(None, {{"frame": frame}})
"""


def _block(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.strip(chr(10))}\n{fence}"


def model_card(model: Model, file: str, check: str) -> str:
    config, record, frames = model.config, model.folder.record(), model.folder.frames().to_pydict()
    settings = config.content()
    settings["data"] = {
        key: value for key, value in settings["data"].items() if f"data.{key}" in PUBLIC_DATA_KEYS
    }
    settings["train"] = {key: value for key, value in settings["train"].items() if key not in EXECUTION_KEYS}
    settings["model"]["start_from"] = config.model.start_from and "an earlier run"
    groups = set(zip(frames["role"], frames["group"], strict=True))
    counts = [
        f"| {title} | {record.frames[role]:,} | {sum(of == role for of, _ in groups):,} |"
        for role, title in _ROLES.items()
    ]
    scores, tables = read_scores(model.folder.scores_file), io.StringIO()
    scores = scores.drop_columns([name for name in scores.column_names if name.startswith("tag_")])
    print_scores(scores, per_volume=bool(config.data.volume), console=Console(file=tables, width=110))
    about = metadata(model) | {"classes": dict(enumerate(model.classes))}
    parts = [
        "# Model card",
        "**This model is not a medical device.** It is for research, and must not guide diagnosis or treatment. "
        "It has been scored only on the data below, and may do worse with other cameras, lighting, tools or patients.",
        "## Use",
        _block(dump_yaml({key: about[key] for key in about if key != "notice"}), "yaml"),
        "Cropping, resizing and normalisation are inside the file. It needs only onnxruntime and numpy.",
        _block(_USE.format(file=file), "python"),
        check,
        "## Data",
        "\n".join(["| Frames | Count | Videos or patients |", "|:--|--:|--:|", *counts]),
        f"The data's digest is `{record.identity['data']['content']}`.",
        "## Scores",
        "Of this one run, in torch. Settings may have been chosen on the validation frames.",
        _block(tables.getvalue()),
        "## Config",
        f"Trained for {record.step:,} steps on {record.hardware}.",
        _block(dump_yaml(settings), "yaml"),
    ]
    return "\n\n".join(parts) + "\n"
