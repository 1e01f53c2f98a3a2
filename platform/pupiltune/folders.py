"""Guards `--out`: one process at a time, and nothing overwritten that the command did not write."""

from fnmatch import fnmatchcase

from pupiltune.lease import Lease
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.files import remove_scratch
from pupiltune_spaces.places import Place, locate

_OUTPUTS = (
    *("run.json", "study.json", "config.yaml", "best.yaml", "best-*.yaml", "curves.json"),
    *("weights.safetensors", "checkpoint.pt", "samples.npz", "preview.npz"),
    *("scores.parquet", "trials.parquet", "frames.parquet", "report.html", "tables", "figures", "shareable"),
)


def check_free(record_file: Place) -> None:
    """A folder without the record must hold nothing that would be overwritten."""
    folder = record_file.parent
    names = [] if record_file.exists() else sorted(path.name for path in folder.glob("*"))
    if taken := [name for pattern in _OUTPUTS for name in names if fnmatchcase(name, pattern)]:
        raise InputError(
            f"--out {folder} already holds {taken[0]}, which this command did not write. Choose a new --out."
        )


def check_score_file(out: str | Place | None) -> None:
    if out is None:
        return
    path = locate(out)
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"--out {out} must name a .csv or .parquet file.")
    if path.name in _OUTPUTS and any(
        (path.parent / record).exists() for record in ("run.json", "study.json")
    ):
        raise InputError(f"--out {out} is a run's or a study's own file. Choose another name.")
    if path.exists():
        from pupiltune_analysis.scores import read_scores

        try:
            read_scores(path)
        except InputError:
            raise InputError(
                f"--out {out} exists, and is not a table of scores. Choose another name."
            ) from None


def claimed(record_file: Place) -> Lease:
    folder = record_file.parent
    try:
        check_free(record_file)
        lease = Lease(folder)
    except OSError as error:
        raise InputError(
            f"--out {folder} cannot be written: {error.strerror or error}. Mend that, or choose another folder."
        ) from None
    remove_scratch(folder)
    return lease
