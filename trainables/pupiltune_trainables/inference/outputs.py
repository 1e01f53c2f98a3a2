"""Writes results so that no input, and no file that is someone's work, is ever replaced."""

import json
import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from hashlib import file_digest, sha256
from pathlib import Path

from pupiltune_spaces.errors import InputError
from pupiltune_spaces.files import replacing

JOURNAL = ".pupiltune-written"


def written_in(folder: Path) -> dict[tuple[str, str], str]:
    """By the name and digest of each file that has been written under a folder, what it was made from."""
    entries = {}
    with suppress(FileNotFoundError, NotADirectoryError), (folder / JOURNAL).open("rb") as journal:
        for line in journal:
            with suppress(ValueError):  # a kill may have cut a line short
                name, digest, origin = json.loads(line)
                entries[name, digest] = origin
    return entries


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()[:16]


def _identity(path: Path) -> tuple[int, int]:
    """The same through links, and where the file system ignores case."""
    status = path.stat()
    return status.st_dev, status.st_ino


class Outputs:
    """A folder's journal tells a rerun which files are its own, and untouched since."""

    def __init__(self, folder: Path, inputs: Iterable[Path] = (), origin: Path | None = None) -> None:
        if blocked := [up for up in [folder, *folder.parents] if up.exists() and not up.is_dir()]:
            raise InputError(
                f"--out needs {blocked[0]} to be a folder, but it is a file. Choose another --out."
            )
        self.folder = folder
        way = os.path.relpath(origin.resolve(), folder.resolve()) if origin else ""
        self._origin = sha256(os.fsencode(way)).hexdigest()[:16]  # a path may name a patient
        self._inputs = {_identity(path) for path in inputs}
        self._own, self._lock = written_in(folder), threading.Lock()

    def check(self, names: Iterable[str]) -> None:
        for name in names:
            if not (path := self.folder / name).exists():
                continue
            if _identity(path) in self._inputs:
                raise InputError(f"{path} is an input, and would be overwritten. Choose another --out.")
            if path.is_dir() or (origin := self._own.get((name, _digest(path)))) is None:
                raise InputError(
                    f"{path} exists, and pupiltune did not write it or it has been changed since. "
                    "Remove it, or choose another --out."
                )
            if origin != self._origin:
                raise InputError(
                    f"{path} is the result for another input. Remove it, or choose another --out."
                )

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """The file appears whole, or not at all."""
        self.check([name])
        with replacing(self.folder / name) as scratch:
            yield scratch
            entry = json.dumps([name, _digest(scratch), self._origin])
            with self._lock, (self.folder / JOURNAL).open("a") as journal:
                journal.write(f"\n{entry}")

    def write(self, name: str, content: bytes) -> None:
        with self.writing(name) as scratch:
            scratch.write_bytes(content)
