"""The Tune actor that carries out one run after another."""

from collections.abc import Generator
from typing import Any

from ray import tune
from ray.exceptions import RayError

from pupiltune.execution.layout import Layout
from pupiltune_trainables.job import Job
from pupiltune_trainables.run_folder import Validation


def validations(job: Job, layout: Layout, private: bool) -> Generator[Validation, None, None]:
    if job.config.train.workers > 1:
        from pupiltune.execution.workers import on_workers

        return on_workers(job, layout, private)
    from pupiltune_trainables.run import carry_out

    return carry_out(job, layout.claim(job.config.train))


class Trial(tune.Trainable):
    """Each of Tune's steps lasts until the next validation."""

    def setup(self, config: dict[str, Any]) -> None:
        self._job: Job = config["job"]
        self._validations = validations(self._job, config["layout"], config["private"])

    def step(self) -> dict[str, Any]:
        try:
            return next(self._validations).model_dump()
        except StopIteration:
            pass
        except Exception as error:
            causes = list(getattr(error, "worker_failures", {}).values()) or [error]
            if any(map(_is_mishap, causes)) or self._job.folder.record().status != "interrupted":
                raise
            self._job.folder.end(
                "failed", f"{type(causes[0]).__name__}: {str(causes[0]).strip()[-500:]}", retry=True
            )
        return {"done": True}

    def cleanup(self) -> None:
        self._validations.close()

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.cleanup()
        self.setup(new_config)
        return True


def _is_mishap(error: BaseException) -> bool:
    """A lost worker, a full disk or a broken CUDA context: the run is tried again, in a new process."""
    name = type(error).__name__
    return isinstance(error, OSError | RayError) or "HealthCheck" in name or name == "AcceleratorError"
