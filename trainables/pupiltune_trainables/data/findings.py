"""What reading a folder turned up, gathered so that the user hears all of it at once."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice

from pupiltune_spaces.errors import InputError

EXAMPLES = 3


class Problem(InputError):
    """One case (`detail`: the file and the value) that breaks a `rule`, which also gives the mend."""

    def __init__(self, rule: str, detail: str) -> None:
        super().__init__(rule, detail)
        self.rule, self.detail = rule, detail

    def __str__(self) -> str:
        return f"{self.detail}. {self.rule}"


class Findings:
    """Problems stop the study. Notes tell what was assumed or left out."""

    def __init__(self) -> None:
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self.counts: Counter[str] = Counter()
        self._examples: dict[str, list[str]] = defaultdict(list)

    def note(self, line: str) -> None:
        if line not in self.notes:
            self.notes.append(line)

    def warn(self, line: str) -> None:
        """A note that deserves a second look."""
        self.note(line)
        self.warnings.append(line)

    def problem(self, rule: str, detail: str) -> None:
        self.counts[rule] += 1
        if self.counts[rule] <= EXAMPLES:
            self._examples[rule].append(detail)

    @contextmanager
    def collecting(self) -> Iterator[None]:
        try:
            yield
        except Problem as problem:
            self.problem(problem.rule, problem.detail)

    def raise_problems(self, where: str) -> None:
        if not self.counts:
            return
        lines = [f"{where} has {count(self.counts.total(), 'problem')}."]
        for rule, cases in self.counts.items():
            lines += [f"- {rule}", *(f"    {detail}" for detail in self._examples[rule])]
            if cases > EXAMPLES:
                lines.append(f"    and {cases - EXAMPLES:,} more")
        raise InputError("\n".join(lines))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('x') else 's'}"


def some(names: Collection[str], most: int = EXAMPLES) -> str:
    """The first few names, and how many more there are."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(islice(names, most)) + rest
