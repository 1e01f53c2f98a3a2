"""The cells that describe one set of scores, or one comparison."""

from collections.abc import Iterable, Sequence

from pupiltune_analysis import wording
from pupiltune_analysis.comparison import Comparison
from pupiltune_analysis.grids import Grid
from pupiltune_analysis.grids.classification import ClassificationGrid
from pupiltune_analysis.metrics import METRICS, Vocabulary
from pupiltune_analysis.sheet import Sheet, Strong

VERDICT_HEADER = ["Difference", "95 % interval", "p (Holm)"]
SIDE_HEADER = ["Paired t", "p (t)", "p (Wilcoxon)", "Effect size", "DeLong's z", "p (DeLong)"]


def class_title(name: str | None, words: Vocabulary) -> str:
    return Strong(words.overall) if name is None else name


def cell(grid: Grid | None, column: str, name: str | None) -> str:
    if not grid:
        return wording.NONE
    if column not in METRICS:
        count, labeled = (wording.mean_count(grid.count(key, name)) for key in (column, "labeled"))
        return f"{count} of {labeled}" if column == "missed" else count
    values, decimals = grid.by_seed(column, name), METRICS[column].decimals
    if interval := values.size and grid.interval(column, name):
        return "{} ({}–{})".format(*(wording.number(value, decimals) for value in (values.mean(), *interval)))
    return wording.mean_and_deviation(values, decimals)


def cells(grid: Grid | None, columns: Iterable[str], name: str | None) -> list[str]:
    return [cell(grid, column, name) for column in columns]


def verdict_cells(comparison: Comparison | None) -> list[str]:
    if comparison is None:
        return [""] * len(VERDICT_HEADER)
    decimals, style = METRICS[comparison.metric].decimals, Strong if comparison.significant else str
    return [
        style(wording.number(comparison.difference, decimals, signed=True)),
        wording.interval(comparison.ci_low, comparison.ci_high, decimals),
        style(wording.probability(comparison.p_holm)),
    ]


def side_cells(comparison: Comparison) -> list[str]:
    return [
        wording.number(comparison.paired_t, 2),
        wording.probability(comparison.paired_t_p),
        wording.probability(comparison.wilcoxon_p),
        wording.number(comparison.effect_size, 2),
        wording.number(comparison.delong_z, 2),
        wording.probability(comparison.delong_p),
    ]


def score_notes(grids: Sequence[Grid]) -> list[str]:
    if not grids:
        return []
    notes = list(dict.fromkeys([grids[0].words.note, *(note for grid in grids for note in grid.notes)]))
    if any(len(grid.seeds) > 1 for grid in grids) and not grids[0].words.has_intervals:
        notes.insert(0, "Mean ± standard deviation over seeds; counts are means over seeds.")
    return notes


def confusion_sheet(grid: ClassificationGrid, title: str) -> Sheet:
    rows = [
        [name, *map(wording.mean_count, counts)]
        for name, counts in zip(grid.classes, grid.confusion(), strict=True)
    ]
    thresholds = sorted(value for calls in grid.calls for value in calls.thresholds if value is not None)
    # Unrounded, as a confident network's threshold can be 0.99999.
    notes = [f"Threshold: {', '.join(map(str, thresholds))}."] if thresholds else []
    return Sheet(f"{title}: images by label and prediction", ["Label", *grid.classes], rows, notes=notes)


def side_notes(words: Vocabulary, unit: str) -> list[str]:
    note = (
        f"{words.side_tests}: every {unit} counts as independent, which those of one video or patient are not. "
        "Such p-values are uncorrected, and decide nothing here."
    )
    return [note] if words.side_tests else []


def extent(grid: Grid) -> str:
    """Such as `213 images of 3 groups, 3 seeds`."""
    text = (
        f"{wording.counted(len(grid.names), grid.unit)} of {wording.counted(len(set(grid.groups)), 'group')}"
    )
    return f"{text}, {len(grid.seeds)} seeds" if len(grid.seeds) > 1 else text
