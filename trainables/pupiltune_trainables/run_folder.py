"""A run's folder and its record. Reading the record needs neither torch, numpy nor Arrow, so `status` is quick."""

import io
import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from pydantic import AliasChoices, BaseModel, ConfigDict, Field

from pupiltune_analysis.results import Generated, Sample
from pupiltune_spaces.config import Config
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.files import read_live, read_yaml, replacing, write_text
from pupiltune_spaces.places import Place
from pupiltune_spaces.tasks import HEADLINES, Headline, TaskName
from pupiltune_spaces.validation import validated

if TYPE_CHECKING:
    import pyarrow as pa

Status = Literal["complete", "pruned", "failed", "interrupted"]


class Record(BaseModel):
    """A JSON file that carries its format's version."""

    format: int = 1

    def write(self, path: Place) -> None:
        write_text(path, self.model_dump_json(indent=1))


Stored = TypeVar("Stored", bound=Record)


def read_record(kind: type[Stored], path: Place) -> Stored:
    try:
        content = json.loads(read_live(path))
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}). Restore it, or use another folder.") from None
    if content.get("format", 0) > kind.model_fields["format"].default:
        raise InputError(f"{path} has format {content['format']}, from a newer pupiltune. Upgrade pupiltune.")
    return validated(kind, content, str(path))


class Validation(BaseModel):
    step: int
    loss: float
    """The mean training loss since the validation before."""
    score: float = Field(validation_alias=AliasChoices("score", "val_dice"))
    """The task's headline score. The first release stored it as `val_dice`."""


class Point(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="constants")

    step: int
    time: float
    """Seconds since 1970."""
    values: dict[str, float]
    """By `section/name`."""


class Curves(Record):
    model_config = Point.model_config

    points: list[Point]


class RunRecord(Record):
    id: str
    identity: dict[str, Any]
    """All that the id hashes."""
    task: TaskName = "segmentation"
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
    latency_median_ms: float | None = None
    latency_p99_ms: float | None = None

    @property
    def score(self) -> float | None:
        """At the latest validation."""
        return self.history[-1].score if self.history else None

    @property
    def headline(self) -> Headline:
        return HEADLINES[self.task]

    def class_curve(self, name: str) -> str:
        """The name under which a class's validation score is plotted."""
        return f"class {self.headline.key}/{name}"


@dataclass(frozen=True)
class RunFolder:
    path: Place

    @property
    def record_file(self) -> Place:
        return self.path / "run.json"

    @property
    def config_file(self) -> Place:
        return self.path / "config.yaml"

    @property
    def frames_file(self) -> Place:
        return self.path / "frames.parquet"

    @property
    def checkpoint_file(self) -> Place:
        return self.path / "checkpoint.pt"

    @property
    def weights_file(self) -> Place:
        return self.path / "weights.safetensors"

    @property
    def scores_file(self) -> Place:
        return self.path / "scores.parquet"

    @property
    def samples_file(self) -> Place:
        return self.path / "samples.npz"

    @property
    def preview_file(self) -> Place:
        return self.path / "preview.npz"

    @property
    def curves_file(self) -> Place:
        return self.path / "curves.json"

    @property
    def generated_file(self) -> Place:
        return self.path / "generated.npz"

    def record(self) -> RunRecord:
        return read_record(RunRecord, self.record_file)

    def config(self) -> Config:
        return validated(Config, read_yaml(self.config_file), str(self.config_file))

    def frames(self) -> "pa.Table":
        import pyarrow as pa
        import pyarrow.parquet as pq

        return pq.read_table(pa.BufferReader(self.frames_file.read_bytes()))

    def curves(self) -> list[Point]:
        return read_record(Curves, self.curves_file).points if self.curves_file.exists() else []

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
        _write_samples(samples, self.samples_file)

    def samples(self) -> list[Sample]:
        """Of the test split."""
        return _read_samples(self.samples_file)

    def write_preview(self, samples: list[Sample]) -> None:
        _write_samples(samples, self.preview_file)

    def preview(self) -> list[Sample]:
        """Of the latest validation."""
        return _read_samples(self.preview_file)

    def write_generated(self, generated: Generated) -> None:
        import numpy as np

        with replacing(self.generated_file) as scratch:
            np.savez_compressed(scratch, **vars(generated))

    def generated(self) -> Generated | None:
        import numpy as np

        file = self.generated_file
        return Generated(**np.load(io.BytesIO(file.read_bytes()))) if file.exists() else None


def _write_samples(samples: list[Sample], path: Place) -> None:
    import numpy as np

    columns: dict[str, Any] = {
        name: np.array([getattr(sample, name) for sample in samples]) for name in Sample.__annotations__
    }
    with replacing(path) as scratch:
        np.savez_compressed(scratch, **columns)


def _read_samples(path: Place) -> list[Sample]:
    import numpy as np

    try:
        content = read_live(path)
    except FileNotFoundError:
        return []
    with np.load(io.BytesIO(content)) as stored:
        rows = zip(*(stored[name] for name in Sample.__annotations__), strict=True)
        return [Sample(rank.item(), name.item(), dice.item(), *arrays) for rank, name, dice, *arrays in rows]
