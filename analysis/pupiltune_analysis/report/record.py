"""What was run: data, labels, runs, hardware and versions."""

from collections import Counter
from collections.abc import Iterable, Sequence

from pupiltune_analysis import wording
from pupiltune_analysis.sheet import Sheet
from pupiltune_analysis.summary import Summary, Trial

_STATUSES = ("complete", "pruned", "failed", "interrupted")
_SPLIT_COUNTS = {"labeled": "Labelled frames", "unlabeled": "Unlabelled frames", "groups": "Groups"}


def record_sheets(summary: Summary) -> list[Sheet]:
    results = summary.results
    splits = [
        [name, *(_span([counts.get(key)]) for key in _SPLIT_COUNTS)]
        for name, counts in results.data.get("splits", {}).items()
    ]
    instances = [[name, _span([count])] for name, count in results.data.get("instances", {}).items()]
    hardware = Counter(trial["hardware"] for trial in summary.trials if trial["hardware"])
    errors = Counter(trial["error"] for trial in summary.trials if trial["error"])
    sheets = [
        Sheet("Data", ["Split", *_SPLIT_COUNTS.values()], splits),
        Sheet(
            "Classes", ["Class", "Boxes" if results.task == "detection" else "Images that show it"], instances
        ),
        _labels_used(summary),
        _runs(summary.trials),
        Sheet(
            "Errors", ["Error", "Runs"], [[text[:400], str(count)] for text, count in errors.most_common(10)]
        ),
        Sheet("Hardware", ["Device", "Runs"], [[name, str(count)] for name, count in hardware.most_common()]),
        Sheet("Versions", ["Package", "Version"], [list(pair) for pair in results.versions.items()]),
    ]
    return [sheet.without_empty_columns() for sheet in sheets if sheet.rows]


def chosen_settings(summary: Summary) -> Sheet:
    """The settings of the first table's rows, side by side."""
    rows = summary.tables[0].rows if summary.tables else []
    settings = [
        {key: value for trial in row.trials[:1] for key, value in trial.items() if "." in key}
        | row.plan.levels
        for row in rows
    ]
    keys = sorted({key for levels in settings for key, value in levels.items() if value is not None})
    cells = [[key, *(wording.setting(levels.get(key)) for levels in settings)] for key in keys]
    return Sheet("Chosen settings", ["Setting", *(row.plan.label for row in rows)], cells)


def device_hours(trials: Iterable[Trial]) -> str:
    hours = sum((trial["seconds"] or 0) * (trial["devices"] or 1) for trial in trials) / 3600
    return f"{hours:,.{1 if hours >= 10 else 2 if hours >= 0.1 else 3}f}"


def _labels_used(summary: Summary) -> Sheet:
    """Validation labels cost a researcher as much as training labels do, so both are stated."""
    uses: dict[tuple[str, ...], dict[str, None]] = {}
    for row in (row for table in summary.tables for row in table.rows if row.trials):
        counts = (
            _span(trial[key] for trial in row.trials)
            for key in ("labeled", "validation", "unlabeled", "steps")
        )
        uses.setdefault(tuple(counts), {})[row.plan.label] = None
    rows = [
        ["; ".join(list(labels)[:3]) + (f"; and {len(labels) - 3} more" if len(labels) > 3 else ""), *counts]
        for counts, labels in uses.items()
    ]
    return Sheet(
        "Frames that each run used",
        ["Settings", "Labelled, training", "Labelled, validation", "Unlabelled", "Steps"],
        rows,
    )


def _runs(trials: Sequence[Trial]) -> Sheet:
    parts: dict[tuple[str, str], list[Trial]] = {}
    for trial in trials:
        parts.setdefault((trial["stage"], trial["method"]), []).append(trial)
    rows = [
        [
            *key,
            *(_span([sum(t["status"] == status for t in part) or None]) for status in _STATUSES),
            device_hours(part),
        ]
        for key, part in parts.items()
    ]
    return Sheet("Runs", ["Stage", "Method", *map(str.capitalize, _STATUSES), "Device-hours"], rows, 2)


def _span(values: Iterable[int | None]) -> str:
    known = sorted({value for value in values if value is not None})
    if not known:
        return wording.NONE
    return f"{known[0]:,}" if len(known) == 1 else f"{known[0]:,}–{known[-1]:,}"
