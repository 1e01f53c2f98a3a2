import pytest

from pupiltune_trainables.data.generated_lesions import write_lesions, write_scans
from pupiltune_trainables.data.synthetic import write_videos
from tiny import SHAPE


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PUPILTUNE_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("RAY_ADDRESS", raising=False)
        yield


@pytest.fixture(scope="session")
def videos(tmp_path_factory):
    """Ten synthetic videos of four frames. Half of the training frames have labels."""
    folder = tmp_path_factory.mktemp("videos")
    write_videos(folder, videos={"train": 6, "val": 2, "test": 2}, frames=4, shape=SHAPE, labeled_every=2)
    return folder


@pytest.fixture(scope="session")
def lesions(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lesions")
    write_lesions(folder, images={"train": 40, "val": 12, "test": 12, "unlabeled": 20})
    return folder


@pytest.fixture(scope="session")
def scans(tmp_path_factory):
    """Half of the training patients have labels."""
    folder = tmp_path_factory.mktemp("scans")
    write_scans(folder, patients={"train": 24, "val": 8, "test": 8}, labeled_every=2)
    return folder


@pytest.fixture(scope="session")
def data_for(videos, lesions, scans):
    return {"segmentation": videos, "detection": lesions, "classification": scans}
