"""The cells that describe one set of scores, or one comparison."""

from pupiltune_analysis import wording
from pupiltune_analysis.comparison import Comparison
from pupiltune_analysis.grid import METRICS, ScoreGrid
from pupiltune_analysis.sheet import Strong

SCORE_HEADER = [*(metric.title for metric in METRICS.values()), "Missed", "False structures"]
VERDICT_HEADER = ["Difference", "95 % interval", "p (Holm)"]
PER_IMAGE_HEADER = ["Paired t", "p (t)", "p (Wilcoxon)", "Effect size"]
PER_IMAGE_NOTE = (
    "The paired t, Wilcoxon's test and the effect size (Cohen's d_z) take every {unit} as independent, which "
    "those of one video or patient are not. They are uncorrected, and decide nothing here."
)


def class_title(name: str | None) -> str:
    return Strong("Macro") if name is None else name


def metric_cell(grid: ScoreGrid, metric: str, name: str | None) -> str:
    return wording.mean_and_deviation(grid.by_seed(metric, name), METRICS[metric].decimals)


def structure_cells(grid: ScoreGrid, name: str | None) -> list[str]:
    missed, labeled, false = (
        wording.mean_count(grid.count(key, name)) for key in ("missed", "labeled", "false")
    )
    return [f"{missed} of {labeled}", false]


def score_cells(grid: ScoreGrid, name: str | None) -> list[str]:
    return [*(metric_cell(grid, metric, name) for metric in METRICS), *structure_cells(grid, name)]


def verdict_cells(comparison: Comparison | None) -> list[str]:
    if comparison is None:
        return [""] * len(VERDICT_HEADER)
    decimals, style = METRICS[comparison.metric].decimals, Strong if comparison.significant else str
    return [
        style(wording.number(comparison.difference, decimals, signed=True)),
        wording.interval(comparison.ci_low, comparison.ci_high, decimals),
        style(wording.probability(comparison.p_holm)),
    ]


def per_image_cells(comparison: Comparison) -> list[str]:
    return [
        wording.number(comparison.paired_t, 2),
        wording.probability(comparison.paired_t_p),
        wording.probability(comparison.wilcoxon_p),
        wording.number(comparison.effect_size, 2),
    ]


def extent(grid: ScoreGrid) -> str:
    """Such as `213 images of 3 groups, 3 seeds`."""
    text = (
        f"{wording.counted(len(grid.names), grid.unit)} of {wording.counted(len(set(grid.groups)), 'group')}"
    )
    return f"{text}, {len(grid.seeds)} seeds" if len(grid.seeds) > 1 else text
