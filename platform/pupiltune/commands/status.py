from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from rich import box
from rich.table import Column, Table

from pupiltune.console import console, describe, duration, say
from pupiltune.lease import Holder, holder_of
from pupiltune.watching.view import RunView, StudyView
from pupiltune_spaces.places import Place, locate

_BEST_SHOWN, _CAUSES_SHOWN = 5, 5
_READINGS = {"Loss": "loss/total", "λ": "schedule/lambda", "Steps/s": "speed/steps per second"}


@dataclass(frozen=True)
class StatusResult:
    state: str
    """`running`, `stopping`, `stopped` or `finished`."""
    runs: dict[str, int]
    """How many are `complete`, `pruned`, `failed`, `running`, `interrupted` or `waiting`."""


def status(folder: str | Place) -> StatusResult:
    """Prints where a study or a run stands: who runs it, its runs under way, its best ones, and its failures."""
    view, holder = StudyView(locate(folder)), holder_of(locate(folder))
    holder = holder if holder and holder.seems_active else None
    runs = list({run.record.id: run for run in reversed(view.runs)}.values())[::-1]
    counts: Counter[str] = Counter(run.record.status for run in runs)
    if holder:
        counts["running"] = counts.pop("interrupted", 0)
    counts["waiting"] = len({entry.run for entry in view.study.entries}) - len(runs) if view.study else 0
    result = StatusResult(_state(view, holder), dict(+counts))

    seconds = view.study.seconds if view.study else runs[0].record.seconds
    where = f" (process {holder.pid} on {holder.host})" if holder else ""
    hint = " Run the same command again to go on." if result.state == "stopped" else ""
    say(f"{view.title}: {result.state}{where}, after {duration(seconds)}.{hint}")
    say(f"Runs: {', '.join(f'{count} {state}' for state, count in result.runs.items()) or 'none yet'}.")
    if holder and holder.dashboard:
        say(f"Ray's dashboard: {holder.dashboard}")
    _show(
        "Under way" if holder else "Interrupted", [run for run in runs if run.record.status == "interrupted"]
    )
    complete = [run for run in runs if run.record.status == "complete"]
    best = sorted(complete, key=lambda run: -(run.record.score or 0))[:_BEST_SHOWN]
    _show("Best on validation", best)
    say(*(f"\nThe first of these has {describe(run.entry.values)}" for run in best[:1] if run.entry.values))
    causes = Counter(run.record.error for run in runs if run.record.status == "failed")
    say(*(f"{count} failed: {cause}" for cause, count in causes.most_common(_CAUSES_SHOWN)))
    return result


def _state(view: StudyView, holder: Holder | None) -> str:
    if holder:
        return "stopping" if holder.stopping else "running"
    finished = view.study.finished if view.study else view.runs[0].record.status != "interrupted"
    return "finished" if finished else "stopped"


def _show(heading: str, runs: Sequence[RunView]) -> None:
    if not runs:
        return
    numbers = (
        Column(name, justify="right", no_wrap=True)
        for name in ("Step", *_READINGS, runs[0].record.headline.title)
    )
    table = Table(heading, *numbers, "By class", box=box.SIMPLE_HEAD, show_edge=False)
    for run in runs:
        record, latest = run.record, run.latest
        by_class = [
            f"{name} {latest[key]:.2f}"
            for name in record.classes
            if (key := record.class_curve(name)) in latest
        ]
        table.add_row(
            run.entry.title,
            f"{record.step}/{record.steps}",
            *(f"{latest[key]:.3g}" if key in latest else "" for key in _READINGS.values()),
            "" if record.score is None else f"{record.score:.4f}",
            ", ".join(by_class),
        )
    console.print("", table)
