import pytest

from tiny import tiny_job, trained

LEARNS = {"train.steps": 60, "train.validations": 1, "optimizer.name": "adamw", "optimizer.lr": 0.02}


@pytest.fixture(scope="session")
def run(videos, tmp_path_factory):
    """A run that has learnt enough to predict several classes."""
    job = tiny_job(videos, tmp_path_factory.mktemp("run"), LEARNS, "supervised").with_test_split()
    trained(job)
    return job.folder.path
