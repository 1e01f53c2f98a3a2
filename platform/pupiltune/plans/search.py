"""A search: trials for the method and its baseline, finalists on fresh seeds, and one look at the test split."""

from collections import deque
from collections.abc import Iterator
from typing import Any

from pupiltune.datasets import Datasets
from pupiltune.plans.plan import Plan, Request, auxiliary_requests, job_in
from pupiltune.plans.sampler import Sampler
from pupiltune.plans.search_arm import Arm, Finalist
from pupiltune.study_folder import Entry, StudyFolder, StudyRecord
from pupiltune_analysis.results import Row, TablePlan
from pupiltune_spaces.config import Config
from pupiltune_spaces.study import Study
from pupiltune_trainables.run_folder import RunRecord, Validation


def first_rung(study: Study) -> float:
    """Never before twice the longest warm-up: until λ has ramped up, trials differ in nothing that it governs."""

    def warm_up(values: dict[str, Any]) -> float:
        return study.changed(values).method.warm_up

    longest: dict[str, Any] = {}
    for key, options in study.search.space.items():
        candidates = [longest | option.when | {key: value} for option in options for value in option.extremes]
        longest = max([longest, *candidates], key=warm_up)
    return min(1.0, max(study.search.first_rung, 2 * warm_up(longest)))


class SearchPlan(Plan):
    def __init__(
        self, study: Study, datasets: Datasets, folder: StudyFolder, record: StudyRecord, slots: int
    ) -> None:
        super().__init__(folder, record)
        self._study, self._datasets, self._slots = study, datasets, slots
        self.arms = {arm.method: arm for arm in map(self._arm, study.search_bases())}
        self._searching = True
        self._listed = {entry.model_dump_json() for entry in record.entries}
        self._queue: deque[Request] = deque()
        self._later_stages = self._stages()

    def _arm(self, base: Config) -> Arm:
        search, is_baseline = self._study.search, base.method.name != self._study.method.name
        space = {
            key: options
            for key, options in search.space.items()
            if not (is_baseline and key.startswith("method."))
        }
        sampler = Sampler(base, space, search, first_rung(self._study))
        starts = [sampler.base_values()]
        for point in search.first:
            if (values := starts[0] | {key: point[key] for key in point if key in space}) not in starts:
                starts.append(values)
        names = [name for option in space.get("method.name", []) for name in option.extremes]
        method = " or ".join(dict.fromkeys([base.method.name, *names]))
        earlier = [e.values for e in self.record.entries if (e.stage, e.method) == ("search", method)]
        return Arm(
            method, base, sampler, earlier + starts[len(earlier) :], replayed=len(earlier), top=search.top
        )

    def next_request(self, idle: bool) -> Request | None:
        if self._searching and (arms := [arm for arm in self.arms.values() if self._may_ask(arm)]):
            return self._trial(min(arms, key=lambda arm: arm.asked))
        while idle and not self._queue and (stage := next(self._later_stages, None)) is not None:
            self._searching = False
            self._queue.extend(stage)
            self.save()
        return self._queue.popleft() if self._queue else None

    def should_stop(self, request: Request, validation: Validation) -> bool:
        if request.entry.number is None:
            return False
        sampler, steps = self.arms[request.entry.method].sampler, request.job.config.train.steps
        return sampler.should_stop(request.entry.number, validation.step, steps, validation.score)

    def on_end(self, request: Request, record: RunRecord) -> None:
        if request.entry.stage == "search":
            self.arms[request.entry.method].tell(request, record)

    def steps_to_come(self) -> float:
        search, runs = self._study.search, float(sum(not request.job.tests for request in list(self._queue)))
        if self._searching:
            for arm in self.arms.values():
                runs += arm.base.runs_needed * (
                    max(0, (search.trials or float("inf")) - arm.asked) + search.top * self._study.study.seeds
                )
        return runs * self._study.train.steps

    def seconds_allowed(self) -> float:
        hours = self._study.search.hours
        return hours * 3600 - self.seconds_spent() if hours and self._searching else float("inf")

    def _may_ask(self, arm: Arm) -> bool:
        search = self._study.search
        if arm.asked < max(1, arm.replayed):
            return True
        if arm.asked >= (search.trials or float("inf")) or arm.is_exhausted:
            return False
        # Each method must get as many trials as the other, and the finalists must fit in the hours too.
        if arm.asked < max(other.asked for other in self.arms.values()):
            return True
        round_seconds = sum(other.seconds_per_run() for other in self.arms.values())
        finals = min(search.top, arm.asked + 1) * self._study.study.seeds
        return round_seconds * max(1, (1 + finals) / self._slots) < self.seconds_allowed()

    def _trial(self, arm: Arm) -> Request:
        number, values = arm.ask()
        request = self._request(arm, arm.base.changed(values), values, number)
        arm.add_run(request.entry.run)
        return request

    def _request(
        self, arm: Arm, config: Config, values: dict[str, Any], number: int | None = None
    ) -> Request:
        job = job_in(self.folder, config, self._datasets)
        entry = Entry(
            run=job.folder.path.name,
            stage="confirm" if number is None else "search",
            method=arm.method,
            number=number,
            seed=config.train.seed,
            values=values,
        )
        request = Request(entry, job)
        for each in [*auxiliary_requests(request), request]:
            if (listing := each.entry.model_dump_json()) not in self._listed:
                self._listed.add(listing)
                self.record.entries.append(each.entry)
                self.save()
        return request

    def _stages(self) -> Iterator[list[Request]]:
        """What follows the trials. Each stage begins when the one before has ended."""
        for arm in self.arms.values():
            arm.finalists = [self._finalist(arm, trial) for trial in arm.best_trials()]
        finalists = [finalist for arm in self.arms.values() for finalist in arm.finalists]
        self.record.tables = [
            TablePlan(name="Finalists", split="val", rows=list(map(_finalist_row, finalists)))
        ]
        yield [rerun for finalist in finalists for rerun in finalist.reruns]
        chosen = [rerun for choice in self.choices().values() for _, rerun in choice.completed()]
        tested = [Request(rerun.entry, job) for rerun in chosen if (job := rerun.job.with_test_split()).tests]
        self.record.tables.insert(0, self._result_table("test" if tested else "val"))
        self.record.notes += self._notes(chosen, bool(tested))
        yield tested

    def _finalist(self, arm: Arm, trial: Request) -> Finalist:
        configs = [trial.job.config.changed({"train.seed": seed}) for seed in self._study.fresh_seeds]
        return Finalist(trial, [self._request(arm, config, trial.entry.values) for config in configs])

    def choices(self) -> dict[str, Finalist]:
        """Each by the method that it ended on, unless that is the name of another arm."""
        return {
            name if choice.method in self.arms else choice.method: choice
            for name, arm in self.arms.items()
            if (choice := arm.choice())
        }

    def _result_table(self, split: str) -> TablePlan:
        choices, baseline = self.choices(), self._study.search.baseline
        rows = [
            _finalist_row(choice).model_copy(
                update={
                    "label": method,
                    "reference": baseline if baseline in choices and method != baseline else None,
                }
            )
            for method, choice in choices.items()
        ]
        return TablePlan(name="Result", split=split, rows=rows)

    def _notes(self, chosen: list[Request], tested: bool) -> list[str]:
        notes = [
            f"No run of {method} ran to its end." for method, arm in self.arms.items() if not arm.choice()
        ]
        if not tested:
            notes.append("There is no test split. Settings were chosen on these scores, which flatters them.")
        kept = {rerun.entry.run for rerun in chosen}
        dropped = self.folder.records(entry for entry in self.record.entries if entry.run not in kept)
        if any(record.tested for record in dropped.values()):
            notes.append("The search was extended after an earlier choice had been scored on the test split.")
        return notes


def _finalist_row(finalist: Finalist) -> Row:
    entry = finalist.trial.entry
    runs = [rerun.entry.run for rerun in finalist.reruns]
    return Row(
        label=f"{finalist.method}, trial {entry.number}",
        runs=runs,
        method=finalist.method,
        levels=entry.values,
    )
