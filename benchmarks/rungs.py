"""Is early stopping safe? How well the validation Dice part of the way through a run ranks the final one.

python benchmarks/rungs.py STUDY_FOLDER ...
"""

import argparse
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from scipy.stats import spearmanr


def curves(folder):
    """The complete runs' validation Dice by share of the run, for the runs validated most often."""
    trials = pq.read_table(folder / "trials.parquet", filters=[("status", "=", "complete")]).to_pylist()
    histories = list({trial["run"]: trial["history"] for trial in trials}.values())
    longest = max(map(len, histories))
    return np.array([[point["val_dice"] for point in one] for one in histories if len(one) == longest])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="+", type=Path)
    print(
        "| Study | Runs | Rung | Spearman's ρ | Final Dice lost by keeping the better half |\n|---|--:|--:|--:|--:|"
    )
    for folder in parser.parse_args().studies:
        *rungs, final = curves(folder).T
        for number, dice in enumerate(rungs, 1):
            lost = final.max() - final[dice >= np.median(dice)].max()
            share, rho = number / (len(rungs) + 1), spearmanr(dice, final).statistic
            print(f"| {folder.name} | {len(final)} | {share:.2f} | {rho:.2f} | {lost:.3f} |")


if __name__ == "__main__":
    main()
