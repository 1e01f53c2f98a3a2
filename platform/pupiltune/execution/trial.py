"""The Tune actor that carries out one run after another."""

from collections.abc import Generator
from typing import Any

from ray import tune

from pupiltune.execution.assignment import Assignment
from pupiltune.execution.faults import Fault
from pupiltune_trainables.run_folder import Validation


class Trial(tune.Trainable):
    """Each of Tune's steps lasts until the next validation."""

    def setup(self, config: dict[str, Any]) -> None:
        self._validations = self.validations(config["assignment"])

    def validations(self, assignment: Assignment) -> Generator[Validation, None, None]:
        if assignment.job.config.train.workers == 1:
            return assignment.carry_out()
        from pupiltune.execution.workers import on_workers

        return on_workers(assignment)

    def step(self) -> dict[str, Any]:
        try:
            return next(self._validations).model_dump()
        except StopIteration:
            return {"done": True}
        except Exception as error:
            if type(error).__name__ == "AcceleratorError":  # CUDA is of no more use in this process
                raise
            return {"done": True, "fault": Fault.of(error)}

    def cleanup(self) -> None:
        self._validations.close()

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.cleanup()
        self.setup(new_config)
        return True
