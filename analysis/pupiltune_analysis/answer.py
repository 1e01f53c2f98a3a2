"""What a study found, in words."""

from pupiltune_analysis import score_sheets, wording
from pupiltune_analysis.metrics import MACRO
from pupiltune_analysis.summary import RowSummary, Summary, TableSummary
from pupiltune_analysis.tags import MOST_VALUES, tags_left_out


def answer(summary: Summary) -> list[str]:
    """The first sentence says what won, by how much and how surely. Any others add to it."""
    finished = summary.results.finished
    if not summary.tables or not summary.tables[0].ranked:
        return [
            "There is no answer: no run was scored."
            if finished
            else "No answer yet: the study has not ended."
        ]
    first, *rest = findings(summary.tables[0])
    return [first if finished else f"So far: {first}", *rest]


def findings(table: TableSummary) -> list[str]:
    """Sentences on one table; none while it has no scores."""
    if not table.ranked:
        return []
    best = table.ranked[0]
    verdicts = [(row, row.verdict) for row in table.ranked if row.verdict]
    gains = {verdict.difference: row for row, verdict in verdicts if verdict.significant and verdict.a_leads}
    winner = gains[max(gains)] if gains else best
    if contest := _contest(winner, table):
        sentences = [contest]
    else:
        assert best.grid
        score = score_sheets.cell(best.grid, table.words.columns[0], MACRO)
        rank = f", the highest of {len(table.ranked)} settings" if len(table.ranked) > 1 else ""
        sentences = [
            f"{best.plan.label} reaches {table.words.headline} {score}{rank}; it was not tested against a reference."
        ]
    if len(verdicts) > 1:
        better, worse = (
            sum(verdict.significant and verdict.a_leads == leads for _, verdict in verdicts)
            for leads in (True, False)
        )
        sentences.append(
            f"{'That is the largest significant gain. ' if better > 1 else ''}"
            f"Of {len(verdicts)} settings tested against a reference, {better} "
            f"{'is' if better == 1 else 'are'} significantly better and {worse} worse."
        )
    if contest and len(table.ranked) > 2:
        highest = wording.number(best.score)
        leaders = [row.plan.label for row in table.ranked if wording.number(row.score) == highest]
        others = f" and {wording.counted(len(leaders) - 1, 'other')}" if leaders[1:] else ""
        sentences.append(f"The highest mean is {highest}, by {leaders[0]}{others}.")
    return sentences


def caveats(summary: Summary) -> list[str]:
    """What a reader must know before trusting the answer."""
    own = table_caveats(summary.tables[0]) if summary.tables else []
    if left_out := len(tags_left_out(summary.results.scores)):  # unnamed, as the report may be shared
        own.append(
            f"Left out of the tables by tag: {wording.counted(left_out, 'tag')} with over {MOST_VALUES} values."
        )
    return list(dict.fromkeys([*own, *summary.results.notes]))


def table_caveats(table: TableSummary) -> list[str]:
    found = [caveat for row in table.rows if row.verdict for caveat in row.verdict.caveats]
    if table.split == "val" and table.ranked:
        found.append("These are validation scores. Where they also chose the settings, they are optimistic.")
    return list(dict.fromkeys(found))


def _contest(best: RowSummary, table: TableSummary) -> str | None:
    """The best row against its reference or, if it is the reference, against its closest rival."""
    if best.verdict and best.plan.reference:
        return best.verdict.sentence(best.plan.label, best.plan.reference)
    for rival in table.ranked:
        if rival.verdict and rival.plan.reference == best.plan.label:
            if rival.verdict.significant:
                return rival.verdict.swapped().sentence(best.plan.label, rival.plan.label)
            return rival.verdict.sentence(rival.plan.label, best.plan.label)
    return None
