"""Carries out a job: trains it to its end, and scores its test sets."""

from collections.abc import Callable, Generator

import pyarrow as pa
import pyarrow.compute as pc

from pupiltune_analysis.scores import read_scores, write_scores
from pupiltune_spaces.errors import TrainingError
from pupiltune_spaces.files import remove_scratch
from pupiltune_trainables import ranks
from pupiltune_trainables.hardware import Hardware
from pupiltune_trainables.inference.latency import measure_latency
from pupiltune_trainables.job import Job
from pupiltune_trainables.loop import DivergedError, Loop
from pupiltune_trainables.run_folder import Validation
from pupiltune_trainables.scoring import Scorer


def carry_out(
    job: Job, hardware: Hardware, should_stop: Callable[[], bool] = lambda: False
) -> Generator[Validation, None, None]:
    """Yields the validations on the way. A run that diverges is recorded as failed."""
    record = job.folder.record()
    tests = job.untested(record)
    if ranks.rank() == 0:
        remove_scratch(job.folder.path)
    if record.status == "interrupted":
        for role, earlier in job.earlier().items():
            if (ended := earlier.folder.record()).status != "complete":
                raise TrainingError(f"Its {role}, run {ended.id}, is {ended.status}. {ended.error or ''}")
        loop = Loop(job, hardware)
        try:
            yield from loop.run(should_stop)
        except DivergedError as error:
            if loop.writes:
                job.folder.end("failed", f"Diverged: {error}")
            return
        if loop.record.step < job.config.train.steps:
            return
        scorer = loop.scorer
    elif record.status == "complete" and tests:
        scorer = Scorer.of_run(job.folder, job.config, hardware)
    else:
        return
    for name, frames in tests.items():
        scores = scorer.scores(name, frames)
        if ranks.rank() == 0:
            earlier = read_scores(job.folder.scores_file).filter(pc.field("split") != name)
            write_scores(
                pa.concat_tables([earlier, scores], promote_options="default"), job.folder.scores_file
            )
            record = job.folder.record()
            if name == "test":
                job.folder.write_samples(scorer.samples(frames, scores))
                record.latency_median_ms, record.latency_p99_ms = measure_latency(scorer, frames)
            record.tested[name] = frames.digest
            record.write(job.folder.record_file)
