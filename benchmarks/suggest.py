"""Frames from `suggest` against as many random ones, on ACDC with its labels hidden until they are picked.

python benchmarks/suggest.py ACDC --out FOLDER [--first 20] [--more 20] [--seeds 3]

Each seed draws its first labels at random and trains on them. Both sides then add labels and train anew.
"""

import argparse
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import pupiltune
from pupiltune_analysis.scores import headline

SETTINGS = {
    "data.size": 96,
    "data.volume": r"(patient\d+_frame\d+)",
    "model.encoder": "resnet18",
    "model.options": {"encoder_depth": 4, "decoder_channels": [64, 32, 16, 16]},
    "optimizer": {"name": "adamw", "lr": 2e-3, "weight_decay": 0.01},
    "augment": {
        "flips": False,
        "quarter_turns": False,
        "rotation": 30,
        "scale": 1.4,
        "crop": 0.7,
        "color": 0.4,
    },
    "scoring.largest_region": True,
    "train": {"steps": 600, "batch_size": 6, "threads": 1, "validations": 1},
}


def trained(acdc, labeled, folder, seed):
    """On a folder of links, which has the training labels of `labeled` and no others."""
    links = {f"train/labels/{stem}.png" for stem in labeled} | {"train/images", "val", "test"}
    for link in links:
        if not (path := folder / "data" / link).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(acdc / link)
    overrides = SETTINGS | {"train.seed": seed}
    return pupiltune.train("supervised", data=folder / "data", out=folder / "run", overrides=overrides).scores


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("acdc", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    for name, default in {"first": 20, "more": 20, "seeds": 3}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    acdc, scores = options.acdc.resolve(), {"first": [], "random": [], "suggest": []}
    stems = sorted(path.stem for path in (acdc / "train" / "labels").iterdir())
    for seed in range(options.seeds):
        folder, order = options.out / f"seed{seed}", np.random.default_rng(seed).permutation(stems).tolist()
        first = order[: options.first]
        scores["first"].append(trained(acdc, first, folder / "first", seed))
        picks = pupiltune.suggest(
            folder / "first" / "run",
            frames=options.more,
            out=folder / "picks",
            overrides={"train.threads": 1},
        )
        more = {
            "random": order[options.first :][: options.more],
            "suggest": [Path(source).stem for source in picks["source"].to_pylist()],
        }
        for side, added in more.items():
            scores[side].append(trained(acdc, first + added, folder / side, seed))
    for split in ("val", "test"):
        of_split = {
            side: [run.filter(pc.field("split") == split) for run in runs] for side, runs in scores.items()
        }
        for side, runs in of_split.items():
            dice = [headline(run, per_volume=True) for run in runs]
            print(f"{split}, {side}: Dice {np.mean(dice):.3f} ({', '.join(f'{one:.3f}' for one in dice)})")
        sides = (pa.concat_tables(of_split[side]) for side in ("suggest", "random"))
        print(pupiltune.compare(*sides, split=split, per_volume=True).sentence("suggest", "random"))


if __name__ == "__main__":
    main()
