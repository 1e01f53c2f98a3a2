"""How a study ends: with its winner's files, its report, and its summary in the terminal."""

from pupiltune.collecting import collect
from pupiltune.console import console, describe, say
from pupiltune.plans.plan import Plan
from pupiltune.plans.search import SearchPlan
from pupiltune_analysis.report import write_report
from pupiltune_analysis.results import Results
from pupiltune_analysis.summary import summarise
from pupiltune_analysis.terminal import print_results
from pupiltune_spaces.errors import TrainingError
from pupiltune_spaces.files import write_bytes
from pupiltune_spaces.tasks import HEADLINES


def conclude(plan: Plan, *, shareable: bool) -> Results:
    plan.record.finished = True
    runs = plan.folder.records(plan.record.entries).values()
    if failed := sum(run.status == "failed" for run in runs):
        plan.record.notes.append(f"{failed} of {len(runs)} runs failed. trials.parquet gives the causes.")
    plan.save()
    results = collect(plan.folder)
    summary = summarise(results)
    print_results(summary, console)
    say(f"Report: {write_report(summary, plan.folder.path)}")
    if shareable:
        say(f"Report to share: {write_report(summary, plan.folder.path, shareable=True)}")
    return results


def hand_over(plan: SearchPlan) -> list[str]:
    """Writes each method's chosen config, and the winner's config and weights. Returns what to tell the user."""
    choices, out = plan.choices(), plan.folder.path
    if not choices:
        errors = [run.error for run in plan.folder.records(plan.record.entries).values() if run.error]
        raise TrainingError(f"No config ran to its end. The last failure: {errors[-1]}")
    best_runs = {
        method: max(choice.completed(), key=lambda pair: pair[0]) for method, choice in choices.items()
    }
    for method, (_, run) in best_runs.items():
        run.job.config.write(out / f"best-{method.replace(':', '-')}.yaml")
    method = max(choices, key=lambda name: choices[name].merit())
    score, winner = best_runs[method]
    winner.job.config.write(out / "best.yaml")
    write_bytes(out / "weights.safetensors", winner.job.folder.weights_file.read_bytes())
    plan.record.winner, title = winner.entry.run, HEADLINES[plan.record.task].title
    return [
        f"Chosen on validation: {method}, {describe(winner.entry.values)}",
        f"Its best run (seed {winner.entry.seed}, validation {title} {score:.4f}) is {winner.job.folder.path}",
        f"Train it again with: pupiltune train {out / 'best.yaml'} --out DIR",
    ]
