"""Simulated studies, as the report receives them."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import pyarrow as pa

from analysis.simulated import scores_of
from pupiltune_analysis.results import Results, Row, Sample, TablePlan

CLASSES = ("background", "iris", "pupil", "lens", "instrument")


class Study:
    """Collects simulated runs. Groups are named `patient<N>`."""

    def __init__(self, classes: Sequence[str] = CLASSES, frames: Sequence[int] = (9, 14, 6, 11, 12)) -> None:
        self.classes, self.frames = classes, frames
        self.random = np.random.default_rng(0)
        self.trials: list[dict[str, Any]] = []
        self.scores: list[pa.Table] = []
        self._difficulty = self.random.normal(0, 0.04, (sum(frames), len(classes) - 1))

    def trial(self, method: str, dice: float, **columns: Any) -> str:
        steps = range(50, columns.get("steps", 400) + 1, 50)
        history = [
            {"step": step, "loss": 60 / (step + 20) + 1 - dice, "val_dice": dice * (1 - 0.6 ** (step / 40))}
            for step in steps
        ]
        run = f"run{len(self.trials):04}"
        self.trials.append(
            {"run": run, "stage": "ablation", "method": method, "number": None, "seed": 0, "fold": None}
            | {"status": "complete", "error": None, "steps": 400, "val_dice": history[-1]["val_dice"]}
            | {"seconds": 90.0, "devices": 1, "hardware": "Simulated CPU", "history": history}
            | {"labeled": 100, "unlabeled": 4000, "validation": 240}
            | columns
        )
        return run

    def row(
        self,
        label: str,
        dice: float,
        *,
        method: str = "mean-teacher",
        seeds: Sequence[int] = (0, 1, 2),
        split: str = "test",
        trial: dict[str, Any] | None = None,
        **plan: Any,
    ) -> Row:
        runs = []
        by_video = np.repeat(self.random.normal(0, 0.008, len(self.frames)), self.frames)[:, None]
        for seed in seeds:
            mean = dice + self.random.normal(0, 0.005)
            runs.append(self.trial(method, mean, seed=seed, **trial or {}))
            values = mean + self._difficulty + by_video + self.random.normal(0, 0.04, self._difficulty.shape)
            scores = scores_of(
                values.clip(0, 1)[None],
                self.frames,
                seeds=[seed],
                classes=self.classes[1:],
                split=split,
                prefix="patient",
            )
            self.scores.append(scores.append_column("run", pa.repeat(runs[-1], len(scores))))
        return Row(label=label, runs=runs, method=method, **plan)

    def search(self, method: str, trials: int) -> None:
        """Only the learning rate matters."""
        for number in range(trials):
            rate, sgd = 10 ** self.random.uniform(-4, -1), self.random.random() < 0.5
            dice = 0.8 - 0.1 * (np.log10(rate) + 2.5) ** 2 + self.random.normal(0, 0.005)
            settings = {
                "optim.lr": rate,
                "optim.name": "sgd" if sgd else "adamw",
                "optim.momentum": self.random.uniform(0.8, 0.99) if sgd else None,
                "train.batch_size": int(self.random.choice([8, 16, 24])),
            }
            if method == "mean-teacher":
                settings["method.weight"] = 10 ** self.random.uniform(-2, 1)
                settings["method.noise"] = str(self.random.choice(["none", "gaussian", "blur", "impulse"]))
            ending = {"status": "pruned", "steps": 150} if dice < 0.72 else {}
            if number == 3:
                ending = {"status": "failed", "val_dice": None, "error": "No such file: /home/ward/scan.png"}
            self.trial(method, dice, stage="search", number=number, **settings | ending)

    def results(self, *tables: TablePlan, **fields: Any) -> Results:
        keys = dict.fromkeys(key for trial in self.trials for key in trial)
        splits = {
            "train": (1803, 4000, 24),
            "val": (240, 0, 3),
            "test": (sum(self.frames), 0, len(self.frames)),
        }
        data = {
            "path": "/home/ward/surgery",
            "classes": list(self.classes),
            "splits": {
                k: dict(zip(("labeled", "unlabeled", "groups"), v, strict=True)) for k, v in splits.items()
            },
            "instances": dict.fromkeys(self.classes[1:], 2000),
        }
        defaults = {
            "kind": "ablation",
            "title": "A simulated study",
            "finished": True,
            "trials": pa.table({key: [trial.get(key) for trial in self.trials] for key in keys}),
            "scores": pa.concat_tables(self.scores) if self.scores else pa.table({}),
            "classes": self.classes,
            "per_volume": False,
            "data": data,
            "versions": {"pupiltune": "0.1.0", "torch": "2.14.0"},
            "notes": [],
            "importance": {},
            "samples": self._samples,
        }
        return Results(tables=tables, **defaults | fields)

    def _samples(self, run: str) -> list[Sample]:
        label = np.zeros((192, 256), np.uint8)
        for index in range(1, len(self.classes)):
            cv2.circle(label, (128, 96), 85 // index, index, -1)
        image = np.dstack([170 - 25 * label, 120 - 20 * label, 100 - 15 * label])
        return [
            Sample(rank, f"patient0_{shift:04}", 0.9 - shift / 50, image, label, np.roll(label, shift, 1))
            for rank, shift in (("best", 1), ("median", 4), ("worst", 8))
        ]


def search_results(study: Study | None = None, trials: int = 12) -> Results:
    study = study or Study()
    for method in ("mean-teacher", "supervised"):
        study.search(method, trials)
    confirm = {"stage": "confirm", "optim.lr": 0.0031, "optim.name": "adamw"}
    rows = [
        study.row("Mean Teacher", 0.8, reference="Supervised", trial=confirm | {"method.weight": 0.1}),
        study.row("Supervised", 0.74, method="supervised", trial=confirm),
    ]
    importance = {"mean-teacher": {"optim.lr": 0.7, "method.weight": 0.2, "optim.name": 0.1}}
    return study.results(
        TablePlan(name="Against the baseline", rows=rows), kind="search", importance=importance
    )


def ablation_results(study: Study | None = None) -> Results:
    study = study or Study()
    rows = []
    for count, supervised, gain in ((100, 0.6, 0.12), (300, 0.76, 0.05), (900, 0.83, 0.005)):
        shared: dict[str, Any] = {"trial": {"labeled": count}, "levels": {"data.labeled": count}}
        baseline = f"Supervised, {count} labels"
        rows.append(
            study.row(baseline, supervised, method="supervised", published=supervised + 0.02, **shared)
        )
        rows.append(
            study.row(f"Mean Teacher, {count} labels", supervised + gain, reference=baseline, **shared)
        )
    base = rows[1].model_copy(
        update={"label": "λ = 0.1", "reference": None, "levels": {"method.weight": 0.1}}
    )
    weights = [
        study.row(f"λ = {weight}", dice, reference=base.label, levels={"method.weight": weight})
        for weight, dice in ((1, 0.71), (10, 0.55))
    ]
    return study.results(
        TablePlan(name="Labels × method", rows=rows, published_in="An Author et al. 2026"),
        TablePlan(name="Consistency weight λ", rows=[base, *weights]),
    )
