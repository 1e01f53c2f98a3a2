import io
import json
import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from pupiltune.console import say
from pupiltune.datasets import Datasets
from pupiltune.inputs import load_data_settings, moved_to
from pupiltune.study_folder import trained_run
from pupiltune.using import HARDWARE_KEYS, config_for_use, content_hashes, model_of, on_disk, progress
from pupiltune_analysis.csv_text import write_rows
from pupiltune_spaces.data import DataSettings, Source
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.loading import Overrides, parse_overrides
from pupiltune_spaces.places import Place, resolved
from pupiltune_trainables.data.findings import Findings, count
from pupiltune_trainables.data.scan import scan
from pupiltune_trainables.data.selection import select_frames
from pupiltune_trainables.inference.outputs import Outputs, written_in
from pupiltune_trainables.inference.sources import COPIES, distinct_stems

if TYPE_CHECKING:
    from pupiltune_trainables.inference.model import Model

_TABLE, _COCO = "suggestions.csv", "annotations.json"


def suggest(
    run: str | Place,
    *,
    data: str | Place | None = None,
    frames: int = 20,
    out: str | Place,
    overrides: Overrides = (),
) -> pa.Table:
    """Picks the unlabelled training frames to label next, and copies them to `out` with outlines to correct."""
    folder, values, place = trained_run(run), parse_overrides(overrides), on_disk(out, "--out")
    of_data = {key: values.pop(key) for key in list(values) if key.startswith("data.")}
    config = config_for_use(folder, values, ("data", *HARDWARE_KEYS))
    if config.data.task != "segmentation":
        raise InputError(
            f"{run} is a model for {config.data.task}, and `suggest` needs one for segmentation."
        )
    if frames < 1:
        raise InputError(f"--frames is {frames}, but must be at least 1.")
    keys = config.data.model_dump(mode="json") | {"unlabeled": None}
    is_pool = data is not None and _has_no_labels(data, config.data)
    if data and is_pool:
        keys["sources"] = _with_source(config.data, resolved(data), "unlabeled")
    settings = load_data_settings(moved_to(keys, data) if data and not is_pool else keys, of_data)
    if any(place.resolve().is_relative_to(str(source.path)) for source in settings.all_sources):
        raise InputError(
            f"--out {out} lies in the data, where its outlines would count as labels. Choose another."
        )
    outputs = Outputs(place)
    outputs.check([_TABLE, _COCO])
    dataset = Datasets()(settings)
    selection = select_frames(dataset, settings, config.train.seed)
    layout, pool = dataset.layout, selection.unlabeled
    # Other data may be split anew, but the videos that this run held out stay held out.
    held_out = content_hashes(folder, ["val", "test"])
    pool = pool[~np.isin(layout["group"][pool], layout["group"][np.isin(layout["content"], held_out)])]
    if is_pool:
        pool = pool[layout["source"][pool] == len(settings.all_sources) - 1]
    if len(pool) < frames:
        raise InputError(
            f"--frames is {frames}, but the data has {count(len(pool), 'unlabelled training frame')}. "
            "Lower it, or add images without labels, or videos."
        )
    from pupiltune_trainables.inference.choosing import choose, look_at
    from pupiltune_trainables.inference.originals import originals

    model, rows = model_of(folder, config), np.concatenate([pool, selection.labeled])
    with progress() as report:
        doubts, features = look_at(model, dataset, rows, lambda done: report("Frames", done, len(rows)))
    unknown, known = np.split(features, [len(pool)])
    picks = choose(doubts[: len(pool)], unknown, layout["group"][pool], known, frames)
    found, table = list(originals(dataset, settings, pool[picks])), dataset.frames.take(pool[picks])
    groups = table["group"].to_pylist()
    files = [
        _file(*names) + one.ending
        for *names, one in zip(table["image"].to_pylist(), groups, found, strict=True)
    ]
    files = [stem + one.ending for stem, one in zip(distinct_stems(files), found, strict=True)]
    copies = [COPIES + file for file in files]
    if any(
        name.startswith(COPIES) and name not in copies and (place / name).exists()
        for name, _ in written_in(place)
    ):
        raise InputError(
            f"--out {out} holds other suggestions, which would get mixed with these. Choose a new one."
        )
    outputs.check(copies)
    for copy, original in zip(copies, found, strict=True):
        outputs.write(copy, original.content())
    outputs.write(_COCO, _outlines(model, place / COPIES, files))
    columns = {
        "image": files,
        "group": groups,
        "uncertainty": doubts[picks].round(5).tolist(),
        "source": [str(one.path) for one in found],
        "seconds": [one.seconds for one in found],
    }
    write_rows(text := io.StringIO(), [list(columns), *zip(*columns.values(), strict=True)])
    outputs.write(_TABLE, text.getvalue().encode())
    say(f"{frames} of {len(pool):,} unlabelled frames, from {count(len(set(groups)), 'group')}: {place}")
    say(f"Correct {_COCO}, and then train with:", _next_command(folder.config_file, keys, settings, place))
    if settings.labeled:
        say("Change data.labeled too, which limits the labels that are used.")
    return pa.table(columns)


def _next_command(config: Place, before: dict[str, Any], settings: DataSettings, added: Path) -> str:
    keys = {key: value for key, value in settings.model_dump(mode="json").items() if value != before[key]}
    keys["sources"] = _with_source(settings, added.resolve(), "train")
    words = [
        f"data.{key}={value if isinstance(value, str) else json.dumps(value)}" for key, value in keys.items()
    ]
    return shlex.join(["pupiltune", "train", str(config), "--out", "NEXT", *words])


def _has_no_labels(data: str | Place, settings: DataSettings) -> bool:
    if resolved(data) == settings.path:
        return False
    source = Source(path=resolved(data), label_folder=settings.label_folder)
    return not any(item.label for item in scan(source, settings, Findings()).items)


def _with_source(settings: DataSettings, folder: Place, split: str) -> list[dict[str, Any]]:
    """`data.sources` with one more, which is cropped as the main folder is."""
    added = Source.model_validate({"path": folder, "split": split, "crop": settings.crop})
    others = [source for source in settings.sources or [] if source.path != folder]
    return [source.model_dump(mode="json", exclude_defaults=True) for source in [*others, added]]


def _file(image: str, group: str) -> str:
    """With its video or patient in the name, which the folders no longer tell."""
    return re.sub(r"[^\w.-]+", "_", image if group in image else f"{group}_{image}").lstrip(".")


def _outlines(model: "Model", folder: Path, files: list[str]) -> bytes:
    from pupiltune_trainables.inference.coco import CocoFile

    coco = CocoFile(model)
    for file in files:
        fitted = model.read(str(folder / file))
        coco.add(file, fitted.placement.shape, model.predict(fitted).annotations())
    return json.dumps(coco.content()).encode()
