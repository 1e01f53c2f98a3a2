import json
from typing import TypeAlias

import pyarrow as pa

from pupiltune.console import console
from pupiltune.study_folder import trained_run
from pupiltune_analysis.comparison import Comparison, compare_scores
from pupiltune_analysis.scores import read_scores
from pupiltune_analysis.terminal import print_comparison
from pupiltune_spaces.places import Place, locate

Scores: TypeAlias = str | Place | pa.Table


def compare(a: Scores, b: Scores, *, split: str | None = None, per_volume: bool | None = None) -> Comparison:
    """Tests a − b in macro Dice, mAP or AUC. Each is a run's folder, a score file, or an Arrow table of scores.

    Dice is pooled per volume where both sides name volumes, unless `per_volume` says otherwise.
    """
    tables = [_scores(a), _scores(b)]
    if per_volume is None:
        per_volume = all(
            "volume" in table.column_names and not table["volume"].null_count for table in tables
        )
    return compare_scores(*tables, split=split, per_volume=per_volume)


def _scores(source: Scores) -> pa.Table:
    if isinstance(source, pa.Table):
        return source
    return read_scores(trained_run(source).scores_file if locate(source).is_dir() else locate(source))


def show(comparison: Comparison, name_a: str, name_b: str, *, as_json: bool) -> None:
    if as_json:
        print(json.dumps(comparison.to_dict(), indent=2))
    else:
        print_comparison(comparison, name_a, name_b, console)
