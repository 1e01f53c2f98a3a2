"""A run's folder and its record. Reading one needs no torch."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
from pydantic import BaseModel

from pupiltune_analysis.results import Sample
from pupiltune_spaces.config import Config
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.files import read_yaml, replacing, write_text
from pupiltune_spaces.validation import validated

Status = Literal["complete", "pruned", "failed", "interrupted"]


class Record(BaseModel):
    """A JSON file that carries its format's version."""

    format: int = 1

    def write(self, path: Path) -> None:
        write_text(path, self.model_dump_json(indent=1))


Stored = TypeVar("Stored", bound=Record)


def read_record(kind: type[Stored], path: Path) -> Stored:
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}). Restore it, or use another folder.") from None
    if content.get("format", 0) > kind.model_fields["format"].default:
        raise InputError(f"{path} has format {content['format']}, from a newer pupiltune. Upgrade pupiltune.")
    return validated(kind, content, str(path))


class Validation(BaseModel):
    step: int
    loss: float
    """The mean training loss since the validation before."""
    val_dice: float


class RunRecord(Record):
    id: str
    identity: dict[str, Any]
    """All that the id hashes."""
    classes: list[str]
    frames: dict[str, int]
    steps: int
    status: Status = "interrupted"
    """A run that is still going counts as interrupted, which is what it is if its process dies."""
    error: str | None = None
    retry: bool = False
    """It failed for a cause that may pass, such as a lack of memory, so a study's next sitting resumes it."""
    step: int = 0
    history: list[Validation] = []
    seconds: float = 0.0
    devices: float = 1.0
    hardware: str = ""
    tested: dict[str, str] = {}
    """The digest of each test set that has been scored."""

    @property
    def val_dice(self) -> float | None:
        return self.history[-1].val_dice if self.history else None


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def record_file(self) -> Path:
        return self.path / "run.json"

    @property
    def config_file(self) -> Path:
        return self.path / "config.yaml"

    @property
    def frames_file(self) -> Path:
        return self.path / "frames.parquet"

    @property
    def checkpoint_file(self) -> Path:
        return self.path / "checkpoint.pt"

    @property
    def weights_file(self) -> Path:
        return self.path / "weights.safetensors"

    @property
    def scores_file(self) -> Path:
        return self.path / "scores.parquet"

    @property
    def samples_file(self) -> Path:
        return self.path / "samples.npz"

    def record(self) -> RunRecord:
        return read_record(RunRecord, self.record_file)

    def config(self) -> Config:
        return validated(Config, read_yaml(self.config_file), str(self.config_file))

    def end(self, status: Status, error: str | None = None, *, retry: bool = False) -> None:
        self.record().model_copy(update={"status": status, "error": error, "retry": retry}).write(
            self.record_file
        )
        if not retry:
            self.checkpoint_file.unlink(missing_ok=True)

    def reopen_if_retried(self) -> None:
        if self.record_file.exists() and (record := self.record()).retry:
            record.status, record.error, record.retry = "interrupted", None, False
            record.write(self.record_file)

    def write_samples(self, samples: list[Sample]) -> None:
        columns: dict[str, Any] = {
            name: np.array([getattr(sample, name) for sample in samples]) for name in Sample.__annotations__
        }
        with replacing(self.samples_file) as scratch:
            np.savez_compressed(scratch, **columns)

    def samples(self) -> list[Sample]:
        if not self.samples_file.exists():
            return []
        with np.load(self.samples_file) as stored:
            rows = zip(*(stored[name] for name in Sample.__annotations__), strict=True)
            return [
                Sample(rank.item(), name.item(), dice.item(), *arrays) for rank, name, dice, *arrays in rows
            ]
