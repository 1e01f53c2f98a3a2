"""How long a run takes, from how long its parts take. Needs no torch."""

from dataclasses import dataclass

from pupiltune_trainables.job import Job


@dataclass(frozen=True)
class Pace:
    """Seconds on one worker."""

    step: float
    """Once the method is in full force."""
    quick_frame: float
    """For a validation on the way."""
    frame: float
    """For the last validation and the tests."""

    def scoring_seconds(self, job: Job, done: int = 0) -> float:
        train, val = job.config.train, len(job.selection().val)
        quick = val * sum(done < at < train.steps for at in train.validation_steps)
        full = val * (done < train.steps) + sum(len(test.rows) for test in job.tests.values())
        return (self.quick_frame * quick + self.frame * full) / train.workers

    def seconds(self, job: Job, done: int = 0) -> float:
        """What is left after `done` steps."""
        train = job.config.train
        return self.step * (train.steps - done) / train.workers + self.scoring_seconds(job, done)
