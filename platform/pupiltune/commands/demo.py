from pathlib import Path

from pupiltune.commands.search import SearchResult, search
from pupiltune.console import say
from pupiltune.folders import check_free
from pupiltune.study_folder import StudyFolder
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.places import locate
from pupiltune_trainables.data.synthetic import write_videos


def demo(*, out: str | Path = "pupiltune-demo") -> SearchResult:
    """Runs a small search on generated cataract-like videos. It downloads nothing."""
    if not isinstance(locate(out), Path):
        raise InputError(f"--out {out} cannot hold the demo's frames. Name a folder on a disk.")
    data = Path(out) / "synthetic-frames"
    check_free(StudyFolder(Path(out)).record_file)
    say(f"Drawing synthetic surgery videos into {data}")
    if not (data / "dataset.yaml").exists():
        write_videos(
            data, videos={"train": 12, "val": 3, "test": 5}, frames=12, shape=(192, 256), labeled_every=3
        )
    return search("demo", data=data, out=out)
