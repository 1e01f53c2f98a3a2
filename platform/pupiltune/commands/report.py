from pupiltune.collecting import collect
from pupiltune.study_folder import StudyFolder
from pupiltune_spaces.places import Place, locate


def report(folder: str | Place, *, shareable: bool = False) -> Place:
    """Rebuilds a study's report, tables and figures from its folder, also while it runs.

    With `shareable`, writes instead a copy without patients' images and file names. Returns the page.
    """
    from pupiltune_analysis.report import write_report

    return write_report(collect(StudyFolder(locate(folder))), locate(folder), shareable=shareable)
