"""Stands between a plan and whatever runs its jobs: hands out what is new, and replays what is done."""

from pupiltune.live import Board
from pupiltune.plans.plan import Plan, Request
from pupiltune_spaces.errors import TrainingError
from pupiltune_trainables.run_folder import Validation

_FAILURES_BEFORE_GIVING_UP = 8


class Dispatcher:
    def __init__(self, plan: Plan, board: Board, slots: int) -> None:
        self._plan, self._board, self._slots = plan, board, slots
        self._running: dict[Request, int] = {}
        """Each with the last step that was judged in an earlier sitting."""
        self._waiting: list[Request] = []
        self._errors: list[str | None] = []
        self._any_success = False

    @property
    def idle(self) -> bool:
        return not self._running

    def take(self) -> Request | None:
        """The next request to start, if there is one and room for it."""
        while len(self._running) < self._slots and not self._hopeless and (request := self._next()):
            job = request.job
            if not (is_done := job.is_done()):
                job.prepare()
            record = job.folder.record()
            # What a run has already been let past stands, whichever trials have ended since.
            passed = [validation for validation in record.history if is_done or validation.step < record.step]
            for validation in passed:
                self._plan.should_stop(request, validation)
            if not is_done:
                self._running[request] = passed[-1].step if passed else 0
                self._board.start(_title(request), request.entry.values, job.folder)
                return request
            self._ended(request)
        return None

    def should_stop(self, request: Request, validation: Validation) -> bool:
        if stop := validation.step > self._running[request] and self._plan.should_stop(request, validation):
            request.job.folder.end("pruned")
        return stop

    def end(self, request: Request) -> None:
        del self._running[request]
        self._board.end(request.job.folder)
        self._ended(request)
        self._plan.save()

    def _next(self) -> Request | None:
        """Two trials can draw the same settings. The second waits, and is then answered by the first's run."""
        busy = {request.entry.run for request in self._running}
        for request in self._waiting:
            if request.entry.run not in busy:
                self._waiting.remove(request)
                return request
        while len(self._waiting) < self._slots and (new := self._plan.next_request(self.idle)):
            if new.entry.run not in busy:
                return new
            self._waiting.append(new)
        return None

    def _ended(self, request: Request) -> None:
        self._plan.on_end(request)
        record = request.job.folder.record()
        if record.status == "failed":
            self._errors.append(record.error)
        else:
            self._any_success = True

    @property
    def _hopeless(self) -> bool:
        return len(self._errors) >= _FAILURES_BEFORE_GIVING_UP and not self._any_success

    def check_outcome(self) -> None:
        if self._errors and not self._any_success:
            raise TrainingError(f"All {len(self._errors)} runs failed. The last: {self._errors[-1]}")


def _title(request: Request) -> str:
    entry = request.entry
    if entry.number is not None:
        return f"{entry.method}, trial {entry.number}"
    stage = "" if entry.stage == "ablation" else " test," if request.job.tests else " finalist,"
    return f"{entry.method},{stage} seed {entry.seed}" + (
        "" if entry.fold is None else f", fold {entry.fold}"
    )
