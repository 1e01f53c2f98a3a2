from pupiltune.collecting import collect
from pupiltune.console import console, say
from pupiltune.plans.plan import Plan
from pupiltune.study_folder import StudyFolder
from pupiltune_analysis.results import Results
from pupiltune_spaces.places import Place, locate


def report(folder: str | Place, *, shareable: bool = False) -> Place:
    """Rebuilds a study's report, tables and figures from its folder, also while it runs.

    With `shareable`, writes instead a copy without patients' images and file names. Returns the page.
    """
    from pupiltune_analysis.report import write_report

    return write_report(collect(StudyFolder(locate(folder))), locate(folder), shareable=shareable)


def conclude(plan: Plan, *, shareable: bool) -> Results:
    """Ends a study with its report and its summary in the terminal."""
    from pupiltune_analysis.report import write_report
    from pupiltune_analysis.summary import summarise
    from pupiltune_analysis.terminal import print_results

    plan.record.finished = True
    runs = {entry.run: plan.folder.run(entry.run) for entry in plan.record.entries}.values()
    if failed := sum(run.record_file.exists() and run.record().status == "failed" for run in runs):
        plan.record.notes.append(f"{failed} of {len(runs)} runs failed. trials.parquet gives the causes.")
    plan.save()
    results = collect(plan.folder)
    summary = summarise(results)
    print_results(summary, console)
    say(f"Report: {write_report(summary, plan.folder.path)}")
    if shareable:
        say(f"Report to share: {write_report(summary, plan.folder.path, shareable=True)}")
    return results
