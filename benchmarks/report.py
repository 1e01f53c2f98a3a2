"""Times the report of a simulated study of 1,000 trials and 2 million score rows.

python benchmarks/report.py [ablation|search] [FOLDER_TO_KEEP]

The ablation is the harder case: every run stands in a table and is tested. Peak memory includes the
simulated scores themselves.
"""

import resource
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from pupiltune_analysis.results import Results, Row, Sample, TablePlan
from pupiltune_analysis.score_schema import conform

CLASSES = ["background", "iris", "pupil", "lens", "instrument"]
RUNS, IMAGES, VIDEOS, SEEDS, TABLES = 1000, 500, 20, 4, 10
METHODS = ("mean-teacher", "supervised")


def simulated_scores(run: str, seed: int, mean: float, random: np.random.Generator) -> pa.Table:
    image, name = np.indices((IMAGES, len(CLASSES) - 1)).reshape(2, -1)
    dice = random.normal(mean, 0.06, len(image)).clip(0, 1)
    tp = (10_000 * dice).astype(int)
    columns = {
        "split": pa.repeat("test", len(image)),
        "seed": pa.repeat(seed, len(image)),
        "group": pa.array([f"case{5000 + index}" for index in range(VIDEOS)]).take(image % VIDEOS),
        "image": pa.array([f"case{5000 + i % VIDEOS}_{i:04}" for i in range(IMAGES)]).take(image),
        "class": pa.array(CLASSES[1:]).take(name),
        "run": pa.repeat(run, len(image)),
    }
    numbers = {"tp": tp, "fp": 10_000 - tp, "fn": 10_000 - tp, "dice": dice, "hd95": 100 * (1 - dice)}
    return conform(pa.table(columns | numbers), run)


def simulated_trial(index: int, dice: float, searched: bool, random: np.random.Generator) -> dict[str, Any]:
    history = [{"step": step, "loss": 1 / step, "val_dice": dice * (1 - 0.7**step)} for step in range(1, 21)]
    return (
        {"run": f"run{index}", "stage": "search" if searched else "ablation", "seed": index % SEEDS}
        | {"method": METHODS[index // SEEDS % 2], "number": index if searched else None, "fold": None}
        | {"status": "complete", "error": None, "steps": 20, "val_dice": dice, "history": history}
        | {"seconds": 3600.0, "devices": 1, "hardware": "simulated"}
        | {"labeled": 100, "unlabeled": 40_000, "validation": 240}
        | {f"setting.{name}": 10 ** random.uniform(-4, 0) for name in "abcdefghij"}
    )


def simulated_results(kind: Literal["search", "ablation"] = "ablation") -> Results:
    random = np.random.default_rng(0)
    means = np.repeat(random.uniform(0.6, 0.85, RUNS // SEEDS), SEEDS)
    trials = [simulated_trial(index, mean, kind == "search", random) for index, mean in enumerate(means)]
    scores = [simulated_scores(trial["run"], trial["seed"], trial["val_dice"], random) for trial in trials]
    configs = [trials[start : start + SEEDS] for start in range(0, RUNS, SEEDS)]
    groups = [configs[:2]] if kind == "search" else [configs[start::TABLES] for start in range(TABLES)]
    tables = [
        TablePlan(
            name=f"Factor {number}",
            rows=[
                Row(
                    label=f"level {level}",
                    runs=[trial["run"] for trial in config],
                    method=config[0]["method"],
                    reference="level 0" if level else None,
                )
                for level, config in enumerate(group)
            ],
        )
        for number, group in enumerate(groups)
    ]
    image, mask = random.integers(0, 256, (256, 256, 3), np.uint8), np.tri(256, dtype=np.uint8)
    shares = {f"setting.{name}": 0.1 for name in "abcdefghij"}
    return Results(
        kind=kind,
        title=f"A simulated {kind}",
        finished=True,
        tables=tables,
        trials=pa.Table.from_pylist(trials),
        scores=pa.concat_tables(scores),
        classes=CLASSES,
        per_volume=False,
        data={},
        versions={},
        notes=["Every number here is simulated."],
        importance=dict.fromkeys(METHODS, shares) if kind == "search" else {},
        samples=lambda run: [
            Sample(rank, run, 0.8, image, mask, mask) for rank in ("best", "median", "worst")
        ],
    )


def main() -> None:
    results = simulated_results("search" if sys.argv[1:2] == ["search"] else "ablation")
    wall, cpu = time.perf_counter(), time.process_time()
    from pupiltune_analysis.report import write_report  # users wait for this import too

    with tempfile.TemporaryDirectory() as scratch:
        size = write_report(results, Path(sys.argv[2] if sys.argv[2:] else scratch)).stat().st_size
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(
        f"{results.kind}, {len(results.trials):,} trials, {len(results.scores):,} score rows: "
        f"{time.perf_counter() - wall:.1f} s ({time.process_time() - cpu:.1f} s of CPU), "
        f"{peak / 1e9:.2f} GB at peak, a page of {size / 1e6:.1f} MB"
    )


if __name__ == "__main__":
    main()
