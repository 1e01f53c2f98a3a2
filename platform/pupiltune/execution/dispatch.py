"""Stands between a plan and whatever runs its jobs: hands out what is new, and replays what is done."""

import contextlib

from pupiltune.console import say
from pupiltune.execution.faults import Fault, Faults
from pupiltune.execution.slots import Slots
from pupiltune.lease import Lease
from pupiltune.live import Board
from pupiltune.plans.plan import Plan, Request, auxiliary_requests
from pupiltune_spaces.errors import TrainingError
from pupiltune_trainables.run_folder import RunRecord, Validation

_FAILURES_BEFORE_GIVING_UP = 8


class Dispatcher:
    def __init__(self, plan: Plan, board: Board, slots: Slots, lease: Lease) -> None:
        self._plan, self._board, self._slots, self._lease = plan, board, slots, lease
        self._running: dict[Request, int] = {}
        """Each with the last step that has been judged."""
        self._waiting: list[Request] = []
        self._faults = Faults()
        self._errors: list[str | None] = []
        self._failed_now: set[str] = set()
        self._any_success = False

    @property
    def idle(self) -> bool:
        return not self._running

    def take(self) -> Request | None:
        """The next request to start, if there is one and room for it."""
        self._lease.check()
        self._plan.save_now_and_then()
        while len(self._running) < self._slots.count() and self._goes_on and (request := self._next()):
            job, record = request.job, self._opened(request)
            is_done = job.is_ended_by(record)
            # What a run has already been let past stands, whichever trials have ended since.
            passed = [validation for validation in record.history if is_done or validation.step < record.step]
            for validation in passed:
                self._plan.should_stop(request, validation)
            if not is_done:
                self._running[request] = passed[-1].step if passed else 0
                settings = {} if request.entry.stage == "ablation" else request.entry.values
                self._board.start(_title(request), settings, job.folder, record)
                return request
            self._ended(request, record)
        return None

    def _opened(self, request: Request) -> RunRecord:
        """Lays out a new run's folder, and reopens a run that an earlier sitting left to be tried again."""
        job = request.job
        with contextlib.suppress(FileNotFoundError):
            record = job.folder.record()
            if record.retry and record.id not in self._failed_now:
                job.folder.reopen_if_retried()
            elif record.status == "pruned" and request.entry.stage == "auxiliary":
                job.folder.end("interrupted")  # stopped as a baseline's trial, and now needed whole
            elif job.is_ended_by(record):
                return record
        job.prepare()
        return job.folder.record()

    def should_stop(self, request: Request, validation: Validation) -> bool:
        self._lease.check()
        if stop := validation.step > self._running[request] and self._plan.should_stop(request, validation):
            request.job.folder.end("pruned")
        return stop

    def end(self, request: Request, fault: Fault | None) -> None:
        del self._running[request]
        self._lease.check()
        folder = request.job.folder
        if self._lease.holder.stopping and not request.job.is_done():
            self._board.drop(folder)
        elif fault and self._faults.should_retry(folder, fault):
            say(f"{_title(request)}: broke off, and goes on from its checkpoint. {fault.cause}")
            self._board.drop(folder)
            self._waiting.insert(0, request)
        else:
            self._board.end(folder, record := folder.record())
            if record.status == "failed":
                self._failed_now.add(record.id)
            self._ended(request, record)

    def wind_down(self) -> None:
        """Starts nothing more, and has the runs under way leave a checkpoint."""
        self._lease.ask_workers_to_stop()

    def _next(self) -> Request | None:
        while not (ready := next(filter(self._may_start, self._waiting), None)):
            if len(self._waiting) >= self._slots.count() or not (new := self._plan.next_request(self.idle)):
                return None
            self._waiting += [*auxiliary_requests(new), new]
        self._waiting.remove(ready)
        return ready

    def _may_start(self, request: Request) -> bool:
        """A run waits for those that it learns from, and for a twin that has drawn its settings and will answer it."""
        busy = {other.entry.run for other in self._running}
        ahead = {other.entry.run for other in self._waiting[: self._waiting.index(request)]}
        needed = set(request.job.earlier_ids.values())
        return request.entry.run not in busy and not needed & (busy | ahead)

    def _ended(self, request: Request, record: RunRecord) -> None:
        if not record.retry:  # a kill can fall between a run's end and its tidying
            request.job.folder.checkpoint_file.unlink(missing_ok=True)
        self._plan.on_end(request, record)
        if record.status == "failed":
            self._errors.append(record.error)
        else:
            self._any_success = True

    @property
    def _goes_on(self) -> bool:
        hopeless = len(self._failed_now) >= _FAILURES_BEFORE_GIVING_UP and not self._any_success
        return not hopeless and not self._lease.holder.stopping

    def check_outcome(self) -> None:
        if self._errors and not self._any_success:
            raise TrainingError(f"All {len(self._errors)} runs failed. The last: {self._errors[-1]}")


def _title(request: Request) -> str:
    entry = request.entry
    return entry.title if entry.stage != "confirm" or not request.job.tests else f"{entry.title}, test"
