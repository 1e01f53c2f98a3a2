import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pupiltune.commands.load import load
from pupiltune.console import say
from pupiltune.study_folder import trained_run
from pupiltune.using import HARDWARE_KEYS, MODEL_KEYS, config_for_use, model_of, on_disk, progress
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.loading import Overrides, parse_overrides
from pupiltune_spaces.places import Place
from pupiltune_trainables.data.findings import Findings, count
from pupiltune_trainables.inference.names import Names
from pupiltune_trainables.inference.outputs import Outputs
from pupiltune_trainables.inference.sources import find_sources

if TYPE_CHECKING:
    from pupiltune_trainables.inference.model import Model


@dataclass(frozen=True)
class PredictResult:
    files: list[Path]
    frames: int
    seconds: float
    notes: list[str]


def predict(
    run: str | Place,
    source: str | Place | np.ndarray | list[np.ndarray],
    *,
    out: str | Place | None = None,
    side_by_side: bool = False,
    masks: bool = False,
    coco: bool = False,
    exact: bool = False,
    overrides: Overrides = (),
) -> Any:
    """Runs a model on an image, a video or a folder of them, writes into `out`, and returns a `PredictResult`.

    Given a frame as an array, it returns the prediction; given several, their predictions.
    """
    if isinstance(source, np.ndarray | list | tuple):
        if out or side_by_side or masks or coco:
            raise InputError("For arrays the predictions are returned. Files are written only for files.")
        return _on_arrays(load(run, overrides=overrides), source)
    if out is None:
        raise InputError(f"The results for {source} need a place. Give `out`.")
    given, findings = on_disk(source, "INPUT"), Findings()
    sources = find_sources(given, findings)
    stills, videos = ([one for one in sources if one.is_video == wanted] for wanted in (False, True))
    folder = trained_run(run)
    config = config_for_use(folder, parse_overrides(overrides), HARDWARE_KEYS + MODEL_KEYS)
    task = config.data.task
    if masks and task != "segmentation":
        raise InputError(f"{run} is a model for {task}, which gives no masks. Leave out --masks.")
    if coco and task == "classification":
        raise InputError(f"{run} is a model for {task}, which COCO cannot hold. Leave out --coco.")
    if coco and not stills:
        raise InputError(
            f"--coco describes images, and {given} has none. `suggest` takes frames out of videos."
        )
    names = Names.of(on_disk(out, "--out"), given, sources, task, masks, coco)
    outputs = Outputs(names.folder, (one.path for one in sources), origin=given)
    outputs.check(files := names.all(sources))
    if stills and any(
        names.folder.resolve().is_relative_to(str(one.path)) for one in config.data.all_sources
    ):
        findings.note(f"{out} lies in the training data, where its files may be taken for labels. Move it.")
    from pupiltune_trainables.inference.predicting import Predicting

    model = model_of(folder, config)
    start = time.perf_counter()
    with progress() as report:
        predicting = Predicting(model, outputs, names, findings, report, side_by_side, exact)
        frames = predicting.images(stills) if stills else 0
        for video in videos:
            with findings.collecting():
                frames += predicting.video(video)
    seconds = time.perf_counter() - start
    say(*findings.notes)
    if frames:
        say(f"{count(frames, 'frame')} in {seconds:.1f} s, {frames / seconds:.1f} a second. Results: {out}")
    findings.raise_problems(str(given))
    return PredictResult([names.folder / name for name in files], frames, seconds, findings.notes)


def _on_arrays(model: "Model", frames: np.ndarray | list[np.ndarray]) -> np.ndarray | list[np.ndarray]:
    if isinstance(frames, np.ndarray) and frames.ndim != 4:
        return model(frames)
    results = [model(frame) for frame in frames]
    stacks = isinstance(frames, np.ndarray) and results and model.config.data.task != "detection"
    return np.stack(results) if stacks else results
