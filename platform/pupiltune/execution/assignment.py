"""A job, with all that a worker on any node needs to carry it out."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pupiltune.execution.layout import Layout
from pupiltune.lease import Pass
from pupiltune_trainables.job import Job
from pupiltune_trainables.run_folder import Validation

if TYPE_CHECKING:
    from pupiltune.execution.supply import Supply


@dataclass(frozen=True)
class Assignment:
    job: Job
    layout: Layout
    lease: Pass
    supply: "Supply | None" = None
    private: bool = True

    def carry_out(self) -> Generator[Validation, None, None]:
        """As one worker, in this process."""
        from pupiltune_trainables.run import carry_out

        with self.lease.watching() as should_stop:
            if self.supply:
                self.supply.fetch()
            yield from carry_out(self.job, self.layout.claim(self.job.config.train), should_stop)
