"""A run as it is handed to a worker, and the identity that says when two runs are the same."""

import functools
import hashlib
import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pupiltune_spaces.config import EXECUTION_KEYS, Config
from pupiltune_spaces.data import DataSettings
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.files import replacing
from pupiltune_spaces.keys import differences
from pupiltune_spaces.methods import BUILT_IN
from pupiltune_spaces.places import Place
from pupiltune_spaces.plugins import users_class
from pupiltune_trainables.data.dataset import Dataset
from pupiltune_trainables.data.selection import Selection, select_frames
from pupiltune_trainables.run_folder import RunFolder, RunRecord
from pupiltune_trainables.weight_files import cache_start, encoder_file, start_file

# What decides a run's weights. The readers of users' files are covered by the data's digest.
_TRAINING_CODE = (
    "loop.py",
    "ranks.py",
    "box_batches.py",
    "data/feed.py",
    "data/augment.py",
    "data/color.py",
    "data/views.py",
    "data/selection.py",
    "models/*.py",
    "tasks/*.py",
    "methods/*.py",
)


Fact = TypeVar("Fact")
_facts: WeakKeyDictionary[Dataset, dict[tuple[Any, ...], Any]] = WeakKeyDictionary()


def _once(dataset: Dataset, key: tuple[Any, ...], find: Callable[[], Fact]) -> Fact:
    """Kept for as long as the dataset is open, which is one command: the next must see files that have changed."""
    known = _facts.setdefault(dataset, {})
    if key not in known:
        known[key] = find()
    return known[key]


def selection_of(config: Config, dataset: Dataset) -> Selection:
    data, seed = config.data, config.train.seed
    return _once(
        dataset, ("selection", data.model_dump_json(), seed), lambda: select_frames(dataset, data, seed)
    )


def start_digest(config: Config, dataset: Dataset) -> str | None:
    earlier = config.model.start_from
    return _once(dataset, ("start", earlier), lambda: cache_start(earlier)) if earlier else None


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()[:12]


@functools.cache
def _code_digest(*users_classes: str) -> str:
    files = [file for pattern in _TRAINING_CODE for file in sorted(Path(__file__).parent.glob(pattern))]
    files += [Path(inspect.getfile(users_class(name, object))) for name in users_classes]
    return digest(*(file.read_text(encoding="utf-8").encode() for file in files))


def used_frames(config: Config, selection: Selection) -> dict[str, np.ndarray]:
    unlabeled = selection.unlabeled if config.batch_counts[1] else selection.unlabeled[:0]
    return {
        "labeled": selection.labeled,
        "unlabeled": unlabeled,
        "val": selection.val,
        "test": selection.test,
    }


def _preparation(data: DataSettings) -> dict[str, Any]:
    """What changes a batch without changing the files' content or their labels."""
    sources = [source.model_dump(mode="json", include={"crop", "weight"}) for source in data.all_sources]
    return {"size": list(data.shape), "fit": data.fit, "resize": data.resize, "sources": sources}


def identity(config: Config, dataset: Dataset) -> dict[str, Any]:
    return _once(dataset, ("identity", config.model_dump_json()), lambda: _identity(config, dataset))


def _identity(config: Config, dataset: Dataset) -> dict[str, Any]:
    selection = selection_of(config, dataset)
    frames = {
        role: digest(rows.astype("<i8").tobytes()) for role, rows in used_frames(config, selection).items()
    }
    settings = config.model_dump(
        mode="json",
        include={"model", "optimizer", "augment", "scoring", "train"},
        exclude={"train": set(EXECUTION_KEYS)},
    )
    settings["model"]["start_from"] = start_digest(config, dataset)
    users_classes = [] if config.method.name in BUILT_IN else [config.method.implementation]
    users_classes += [config.model.arch] if config.model.is_users_own else []
    return settings | {
        "method": config.method.in_effect(),
        "data": {"content": dataset.digest, "frames": frames} | _preparation(config.data),
        "training code": _code_digest(*users_classes),
    }


def run_id(config: Config, dataset: Dataset) -> str:
    return digest(json.dumps(identity(config, dataset), sort_keys=True).encode())


@dataclass(frozen=True)
class HeldOut:
    """Labelled frames to score a model on."""

    dataset: Dataset
    rows: np.ndarray

    @property
    def digest(self) -> str:
        return digest(self.dataset.digest.encode(), self.rows.astype("<i8").tobytes())

    @classmethod
    def of(cls, dataset: Dataset, classes: Sequence[str], name: str) -> "HeldOut":
        """Another dataset than the one trained on. The model must know each class that it is scored on."""
        if unknown := [title for title in dataset.classes[dataset.first_class :] if title not in classes]:
            raise InputError(
                f"{name} has the class {unknown[0]!r}, but the model knows {', '.join(classes)}. "
                "Name its classes as the model's are, with data.classes or data.mapping."
            )
        return cls(dataset, dataset.scored_rows())

    def without_videos_of(self, seen: np.ndarray) -> "HeldOut":
        """Leaves out each group that has a file whose content hash is among those `seen`."""
        frames = self.dataset.layout[self.rows]
        known = frames["group"][np.isin(frames["content"], seen)]
        return HeldOut(self.dataset, self.rows[~np.isin(frames["group"], known)])


@dataclass(frozen=True)
class Job:
    """Train this run unless it has ended, and then score it on whichever of `tests` it has not met."""

    config: Config
    dataset: Dataset
    folder: RunFolder
    tests: Mapping[str, HeldOut] = field(default_factory=dict)
    runs: Place | None = None
    """The folder of its study's runs. A run on its own keeps its earlier ones within its own folder."""

    def earlier(self) -> dict[str, "Job"]:
        """By role, the runs that must be complete before this one starts. Its own settings determine theirs."""
        runs = self.runs or self.folder.path / "runs"
        return {
            role: Job(config, self.dataset, RunFolder(runs / self.earlier_ids[role]), runs=runs)
            for role, config in self.config.earlier_runs().items()
        }

    def selection(self) -> Selection:
        return selection_of(self.config, self.dataset)

    @functools.cached_property
    def _start(self) -> str | None:
        return start_digest(self.config, self.dataset)

    @functools.cached_property
    def earlier_ids(self) -> dict[str, str]:
        return {role: run_id(config, self.dataset) for role, config in self.config.earlier_runs().items()}

    def __getstate__(self) -> dict[str, Any]:
        """A worker may not see the folder of `model.start_from`, so it is told all that follows from its weights."""
        return vars(self) | {"_start": self._start, "earlier_ids": self.earlier_ids}

    def cached_files(self) -> list[Path]:
        """The weights that the run starts from, which a worker needs in its own cache."""
        if self._start:
            return [start_file(self._start).absolute()]
        model = self.config.model
        return [encoder_file(model, self.config.data.shape).absolute()] if model.fetches_encoder else []

    def with_test_split(self) -> "Job":
        rows = self.selection().test
        return self.with_test("test", HeldOut(self.dataset, rows)) if len(rows) else self

    def with_test(self, name: str, frames: HeldOut) -> "Job":
        return replace(self, tests={**self.tests, name: frames})

    def untested(self, record: RunRecord) -> dict[str, HeldOut]:
        return {name: test for name, test in self.tests.items() if record.tested.get(name) != test.digest}

    def is_done(self) -> bool:
        return self.folder.record_file.exists() and self.is_ended_by(self.folder.record())

    def is_ended_by(self, record: RunRecord) -> bool:
        return record.status in ("pruned", "failed") or (
            record.status == "complete" and not self.untested(record)
        )

    def prepare(self) -> None:
        """Lays out the run's folder, or checks that the run already there is this one."""
        folder, wanted = self.folder, identity(self.config, self.dataset)
        if folder.record_file.exists():
            if changes := differences(folder.record().identity, wanted):
                raise InputError(
                    "\n  ".join([f"{folder.path} holds another run:", *changes, "Choose a new --out."])
                )
        else:
            counts = {role: len(rows) for role, rows in used_frames(self.config, self.selection()).items()}
            RunRecord(
                id=run_id(self.config, self.dataset),
                identity=wanted,
                task=self.config.data.task,
                classes=self.dataset.classes,
                frames=counts,
                steps=self.config.train.steps,
            ).write(folder.record_file)
        if folder.record().status == "interrupted":
            self.config.write(folder.config_file)
            self._write_frames()

    def _write_frames(self) -> None:
        names = self.dataset.frames.select(["image", "group"])
        names = names.append_column("content", pa.array(self.dataset.layout["content"]))
        lists = [
            names.take(rows).add_column(0, "role", pa.repeat(role, len(rows)))
            for role, rows in used_frames(self.config, self.selection()).items()
        ]
        with replacing(self.folder.frames_file) as scratch:
            pq.write_table(
                pa.concat_tables(lists).replace_schema_metadata({"format": "1"}), scratch, compression="zstd"
            )
