"""Guards `--out`: one process at a time, and nothing overwritten that the command did not write."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from pupiltune_spaces.errors import InputError

_OUTPUTS = (
    *(
        "run.json",
        "study.json",
        "config.yaml",
        "best.yaml",
        "best-*.yaml",
        "weights.safetensors",
        "checkpoint.pt",
    ),
    *("scores.parquet", "trials.parquet", "frames.parquet", "report.html", "tables", "figures", "shareable"),
)


def check_free(record_file: Path) -> None:
    """A folder without the record must hold nothing that would be overwritten."""
    folder = record_file.parent
    if not record_file.exists() and (taken := [path.name for name in _OUTPUTS for path in folder.glob(name)]):
        raise InputError(
            f"--out {folder} already holds {taken[0]}, which this command did not write. Choose a new --out."
        )


def check_score_file(out: str | Path | None) -> None:
    if out is None:
        return
    path = Path(out)
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"--out {out} must name a .csv or .parquet file.")
    if path.name in _OUTPUTS and any(
        (path.parent / record).exists() for record in ("run.json", "study.json")
    ):
        raise InputError(f"--out {out} is a run's or a study's own file. Choose another name.")


@contextmanager
def claimed(record_file: Path) -> Iterator[None]:
    check_free(record_file)
    folder = record_file.parent
    lock = filelock.FileLock(folder / ".lock")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(
            f"Another pupiltune is working in {folder}. Let it end, or choose a new --out."
        ) from None
    except OSError as error:
        raise InputError(
            f"--out {folder} cannot be written: {error.strerror}. Choose another folder."
        ) from None
    try:
        yield
    finally:
        lock.release()
