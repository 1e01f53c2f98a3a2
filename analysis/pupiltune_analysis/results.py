"""What a study hands to the analysis. The plans are stored in the study's folder."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel

from pupiltune_spaces.tasks import TaskName

if TYPE_CHECKING:  # `status` reads the plans, and need not wait for these
    import numpy as np
    import pyarrow as pa


class Row(BaseModel):
    """One config of a table, trained once per seed and fold."""

    label: str
    captions: list[str] = []
    """In an ablation, what the label is made of: one for each factor."""
    runs: list[str]
    method: str
    levels: dict[str, Any] = {}
    """The settings that tell this row from the others, by dotted key."""
    reference: str | None = None
    """The label of the row of the same table that this one is tested against."""
    published: float | None = None
    """The headline score as a paper reports it, on that paper's data."""


class TablePlan(BaseModel):
    name: str
    rows: list[Row]
    split: str = "test"
    """`test`, or the name of an external set."""
    published_in: str | None = None


@dataclass(frozen=True)
class Sample:
    """A scored frame at a reduced size.

    Its label and prediction are masks; or rows of x0 y0 x1 y1 class confidence, NaN where unused; or the class
    id and the probabilities.
    """

    rank: Literal["best", "median", "worst"]
    name: str
    dice: float
    """What `scores.by_image` gives it, in any task."""
    image: np.ndarray
    label: np.ndarray
    prediction: np.ndarray


@dataclass(frozen=True)
class Generated:
    """A generator's images (n, height, width, 3), and the discriminator's features (n, f) of both kinds."""

    images: np.ndarray
    real_features: np.ndarray
    generated_features: np.ndarray


@dataclass(frozen=True)
class Results:
    kind: Literal["search", "ablation"]
    title: str
    finished: bool
    tables: Sequence[TablePlan]
    """The first answers the study's question. Runs that have not ended yet have no scores."""
    trials: pa.Table
    """One row per run that has started: `run`, `stage` (search, confirm or ablation), `method`, `number`
    (its order in that method's search, from 0; else null), `seed`, `fold`, `status` (complete, pruned, failed
    or interrupted), `error`, `steps`, the headline's column (such as `val_dice`), `seconds`, `devices`,
    `hardware`, `latency_median_ms` and `latency_p99_ms`, the frame counts `labeled`, `unlabeled` and
    `validation`, `history` (a list of `step`, `loss` and the headline's column), and one column per searched
    or ablated setting, named by its dotted key and null where it does not apply."""
    scores: pa.Table
    """The runs' per-image scores, with a `run` column."""
    classes: Sequence[str]
    per_volume: bool
    """Whether Dice is pooled over each volume's slices."""
    data: Mapping[str, Any]
    """What `data check --json` prints."""
    versions: Mapping[str, str]
    notes: Sequence[str]
    """Caveats that a reader must see. They name no file, patient or video."""
    importance: Mapping[str, Mapping[str, float]]
    """Per searched method, each setting's share in what sets the best trials apart."""
    samples: Callable[[str], Sequence[Sample]]
    """A run's best, median and worst test frames."""
    task: TaskName = "segmentation"
    generated: Callable[[str], Generated | None] = lambda run: None
