"""Turns packed shards into a dataset's index: its frames, groups, splits and finished labels."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import xxhash

from pupiltune_spaces.data import DataSettings
from pupiltune_spaces.files import replacing, write_text
from pupiltune_trainables.data import copies, groups, labeling, leaks, naming, patients, splits, summary
from pupiltune_trainables.data.census import distinct, fold
from pupiltune_trainables.data.findings import Findings
from pupiltune_trainables.data.frames import PackedFrames
from pupiltune_trainables.data.items import KEPT_OUT, SPLITS, TEST, Frame
from pupiltune_trainables.data.layers import Layer
from pupiltune_trainables.data.pack import Shard, write_arrow
from pupiltune_trainables.data.scan import Scan

SPLIT_CODES = (*SPLITS, KEPT_OUT)
FILES = ("frames.arrow", "layout.npy", "labels.bin", "about.json")
_NO_LABELS = {
    "segmentation": (
        "Some images need labels: masks of the same name in labels/ beside images/, "
        "or a Supervisely, COCO or VGG Image Annotator export. "
        "If the masks' folder has another name, set data.label_folder. "
        "For class folders or a column of classes, set data.task=classification."
    ),
    "detection": (
        "Some images need boxes: Pascal VOC or YOLO files of the same name, "
        "or a COCO, VGG Image Annotator or Supervisely export. For masks or classes, change data.task."
    ),
    "classification": (
        "Some images need a class: put them in a folder for each, as in train/open and train/closed, "
        "or list them in a manifest.csv with the columns image and label. For masks or boxes, change data.task."
    ),
}
_SELECTION_KEYS = {"path", "labeled", "unlabeled", "folds", "fold", "weight"}


def _layout(classes: int) -> np.dtype:
    """What a run needs to know of each frame."""
    return np.dtype(
        [
            *((name, np.int32) for name in ("shard", "slot", "height", "width", "source", "group", "unit")),
            *((name, np.int64) for name in ("first_entry", "entries")),  # of its label, in labels.bin
            ("content", np.uint64),
            ("split", np.uint8),  # into SPLIT_CODES
            ("labeled", bool),
            ("own_test", bool),  # in a test split that the user made
            ("shows", bool, (classes,)),
        ]
    )


def key(scans: list[Scan], shards: list[Shard], settings: DataSettings, findings: Findings) -> str:
    """Covers all that `build` reads. Its own code counts too, since an index takes only moments to build."""
    hashed = xxhash.xxh3_128(settings.model_dump_json(exclude=_SELECTION_KEYS).encode())
    hashed.update(repr((bool(settings.folds), findings.notes, [(s.name, s.titles) for s in scans])).encode())
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        hashed.update(path.read_bytes())
    for shard in shards:
        listed = [(item.file, item.split, item.group, item.tags) for item in shard.items]
        hashed.update(repr((shard.key, listed)).encode())
    return hashed.hexdigest()


def is_whole(folder: Path) -> bool:
    return all((folder / name).exists() for name in FILES)


def build(
    folder: Path, scans: list[Scan], shards: list[Shard], settings: DataSettings, findings: Findings
) -> None:
    """Raises one InputError with every problem, those already in `findings` included."""
    where = " + ".join(str(scan.source.path) for scan in scans)
    packed = PackedFrames(shards, settings, findings)
    frames = packed.frames
    if not any(frame.labeled for frame in frames):
        if not findings.counts:
            detail = " ".join([f"None of {len(frames):,} images has one.", *findings.notes])
            findings.problem(_NO_LABELS[settings.task], detail)
        findings.raise_problems(where)
    names, labelers = labeling.resolve(frames, scans, packed.censuses, settings, findings)
    layout = np.zeros(len(frames), _layout(len(names)))
    layout["own_test"] = [frame.split == TEST for frame in frames]
    layout["labeled"] = [frame.labeled for frame in frames]
    with replacing(folder / "labels.bin") as scratch:
        amounts, digest = _write_labels(scratch, packed, labelers, layout, findings)
    if not layout["shows"][:, settings.first_class :].any() and not findings.counts:
        rule = (
            "The labels must show some class other than the background. Check data.classes and data.mapping."
        )
        part = "pixel" if settings.task == "segmentation" else "label"
        findings.problem(rule, f"no {part} belongs to {', '.join(names[settings.first_class :]) or 'one'}")

    layout["group"], aliases, hints = naming.group(frames, scans, packed.thumbnails, findings)
    anchors = layout["labeled"] | np.array([frame.split is not None for frame in frames])
    pairs = copies.find(packed.thumbnails, packed.colours, layout["group"], anchors)
    ties = leaks.tie(layout["group"], aliases, hints, anchors, pairs)
    leaks.report(frames, layout["group"], aliases, ties, findings)
    volumes = [groups.volume(frame, scans[frame.source].source.volume, findings) for frame in frames]
    findings.raise_problems(where)

    splits.assign(frames, ties, amounts, names, settings, findings)
    if not settings.scored_only:
        patients.report(frames, ties.units.tolist(), settings, findings)
    unmatched = splits.report_pool(frames, ties, findings)
    # Folds, and scoring a folder that has no test split, put frames of several splits in one table.
    naming.make_unique(frames, across_splits=bool(settings.folds) or not layout["own_test"].any())
    layout["unit"], layout["split"] = ties.units, [SPLIT_CODES.index(str(frame.split)) for frame in frames]
    if settings.task == "classification" and not (settings.folds or settings.scored_only):
        inside = {split: layout["labeled"] & (layout["split"] == code) for code, split in enumerate(SPLITS)}
        splits.check_classes(
            {split: layout["shows"][rows] for split, rows in inside.items()}, names, findings
        )
    findings.raise_problems(where)
    table = _table(frames, volumes, scans)
    for batch in table.drop_columns("source").to_batches(1024):
        digest.update(json.dumps(batch.to_pydict()).encode())
    digest.update(json.dumps(names).encode())
    for column in ("content", "height", "width", "source", "unit"):
        digest.update(layout[column].tobytes())
    described = summary.describe(frames, layout, amounts, names, scans, ties, settings, findings)
    described |= {"dropped": packed.dropped, "held_out_without_pool": unmatched, "notes": findings.notes}
    described["titles"] = sorted(
        distinct(title for census in packed.censuses for title in census.titles), key=fold
    )
    write_arrow(folder / "frames.arrow", table)
    with replacing(folder / "layout.npy") as scratch:
        np.save(scratch, layout)
    about = {"digest": digest.hexdigest(), "shards": [shard.key for shard in shards], "summary": described}
    write_text(folder / "about.json", json.dumps(about))


def _write_labels(
    path: Path,
    packed: PackedFrames,
    labelers: Sequence[labeling.Labeler],
    layout: np.ndarray,
    findings: Findings,
) -> tuple[np.ndarray, xxhash.xxh3_128]:
    """Fills in the layout. Returns the amount of each class in each frame, and a hash of the labels."""
    for column in ("shard", "slot", "source"):
        layout[column] = [getattr(frame, column) for frame in packed.frames]
    amounts, digest, first_entry = np.zeros(layout["shows"].shape, np.int32), xxhash.xxh3_128(), 0
    with path.open("wb") as file:
        for rows in np.split(np.arange(len(layout)), np.flatnonzero(np.diff(layout["shard"])) + 1):
            records = packed.records(int(layout["shard"][rows[0]]))
            for column in ("height", "width", "content"):
                layout[column][rows] = records[column].take(layout["slot"][rows]).to_numpy()
            names, edges = records["names"].to_pylist(), records["edges"].chunk(0)
            for row in rows[layout["labeled"][rows]].tolist():
                frame = packed.frames[row]
                assert frame.item.label
                parts = zip(names[frame.slot] or [], edges[frame.slot].as_py() or [], strict=True)
                layers = [Layer(name, np.frombuffer(part, np.uint32)) for name, part in parts]
                size = int(layout["height"][row]), int(layout["width"][row])
                entries, amounts[row] = labelers[frame.source].finish(frame.item.label, layers, *size)
                layout["first_entry"][row], layout["entries"][row] = first_entry, len(entries)
                first_entry += len(entries)
                file.write(content := entries.tobytes())
                digest.update(content)
    for labeler in labelers:
        labeler.report(findings)
    layout["shows"] = amounts > 0
    return amounts, digest


def _table(frames: Sequence[Frame], volumes: list[str | None], scans: list[Scan]) -> pa.Table:
    columns = {
        "image": pa.array([frame.name for frame in frames], pa.string()),
        "group": pa.array([frame.group for frame in frames], pa.string()),
        "volume": pa.array(volumes, pa.string()),
        "split": pa.array([frame.split for frame in frames], pa.string()),
        "labeled": pa.array([frame.labeled for frame in frames], pa.bool_()),
        "source": pa.array([scans[frame.source].name for frame in frames], pa.string()),
    }
    for tag in sorted({tag for frame in frames for tag in frame.item.tags or {}}):
        values = [(frame.item.tags or {}).get(tag) or None for frame in frames]
        columns[f"tag_{tag}" if tag in columns else tag] = pa.array(values, pa.string())
    return pa.table(columns)
