"""The share of a run that goes into validation and checkpoints, from a few of its own steps and one checkpoint."""

import argparse
import time

from harness import job_of, workspace
from pupiltune.execution.layout import local_layout
from pupiltune_spaces.files import write_bytes
from pupiltune_trainables.loop import build_method
from pupiltune_trainables.timing import measure
from pupiltune_trainables.weights import checkpoint_of

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study")
    parser.add_argument("data")
    parser.add_argument("settings", nargs="*")
    options = parser.parse_args()
    with workspace() as scratch:
        job = job_of(options.study, options.data, scratch, [*options.settings, "model.pretrained=false"])
        config = job.config
        pace = measure(job, hardware := local_layout(config.train).claim(config.train))
        (method := build_method(job, hardware)).step(0)
        began = time.perf_counter()
        write_bytes(job.folder.checkpoint_file, checkpoint_of(method, {}))
        saving = (time.perf_counter() - began) / max(pace.step, config.train.checkpoint_seconds)
        validating = pace.scoring_seconds(job) / pace.seconds(job)
    print(f"{hardware}, {pace.step:.2f} s a step")
    print(
        f"Validation {validating:.1%}; checkpoints {saving:.1%}, of which the writing runs beside the steps"
    )
