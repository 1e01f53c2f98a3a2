"""The files under a data folder."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path

from pupiltune_spaces.files import cache_folder
from pupiltune_trainables.data import limits
from pupiltune_trainables.data.findings import Findings, Problem, some

CLUTTER = {"thumbs.db", "desktop.ini", "__macosx", "@eadir"}


class Tree:
    def __init__(self, root: Path, findings: Findings) -> None:
        self.root = str(root)
        self._findings = findings
        self.files = sorted(self._walk(root, "", (cache_folder().resolve(),)))

    def _walk(self, folder: Path, prefix: str, above: tuple[Path, ...]) -> Iterator[str]:
        if (real := folder.resolve()) in above:  # a link that loops, or our own cache
            return
        if len(above) > limits.FOLDER_DEPTH:
            rule = f"Folders may be nested at most {limits.FOLDER_DEPTH} deep. Move the data up."
            self._findings.problem(rule, str(folder))
            return
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    if entry.name.startswith((".", "~$")) or entry.name.lower() in CLUTTER:
                        continue
                    if not entry.name.isascii() and entry.name != printable(entry.name):
                        self._findings.problem("Names must be UTF-8. Rename these.", printable(entry.path))
                    elif entry.is_dir():
                        yield from self._walk(Path(entry.path), f"{prefix}{entry.name}/", (*above, real))
                    elif entry.is_file():
                        yield prefix + entry.name
                    elif entry.is_symlink():
                        self._findings.problem("A link must lead to a file. Mend or remove it.", entry.path)
        except OSError as error:
            self._findings.problem("Every folder must be readable.", f"{folder}: {error.strerror}")

    def path(self, file: str) -> str:
        return file if file.startswith("/") else f"{self.root}/{file}"

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        files = defaultdict(list)
        for file in self.files:
            files[_parts(file)[-1]].append(file)
        return files

    def find(self, written: str, listed_in: str, hint: str | None, fits: Callable[[str], bool]) -> str | None:
        """The file that an annotation or list means by `written`, which may be another machine's path.

        One of the two paths must end with the other. `hint` is a folder name that settles a tie.
        A mask often has its image's name, so a bare name means only a file that `fits`.
        """
        written = written.strip().replace("\\", "/")
        for base in (listed_in.rpartition("/")[0], self.root):
            if os.path.isfile(path := os.path.normpath(os.path.join(base, written))):  # noqa: PTH113, PTH118
                return path.removeprefix(f"{self.root}/")
        wanted, near = _parts(written), {*_parts(listed_in.removeprefix(self.root)), hint}
        ranked = defaultdict(list)
        for file in self._by_name.get(wanted[-1], []) if wanted else []:
            if len(wanted) == 1 and not fits(file):
                continue
            parts = _parts(file)
            if all(ours == theirs for ours, theirs in zip(parts[::-1], wanted[::-1], strict=False)):
                ranked[min(len(parts), len(wanted)), len(near.intersection(parts))].append(file)
        best = ranked[max(ranked)] if ranked else []
        if len(best) > 1:
            rule = "A listed name must fit one file. Write it with its folder."
            raise Problem(rule, f"{written} in {listed_in} fits {some(best)}")
        return best[0] if best else None


def _parts(path: str) -> list[str]:
    """Compared as Windows and macOS compare them."""
    parts = unicodedata.normalize("NFC", path).casefold().split("/")
    return [part for part in parts if part not in ("", ".", "..")]


def printable(name: str) -> str:
    return name.encode(errors="replace").decode()
