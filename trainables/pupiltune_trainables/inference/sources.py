"""The images and videos that an INPUT stands for, and the names of their results."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pupiltune_spaces.errors import InputError
from pupiltune_trainables.data.findings import Findings, count
from pupiltune_trainables.data.formats import images, label_files, video
from pupiltune_trainables.data.items import ending
from pupiltune_trainables.data.tree import Tree
from pupiltune_trainables.inference.outputs import written_in

COPIES = "images/"  # where `suggest` puts frames
_ENDINGS = images.ENDINGS | video.ENDINGS


@dataclass(frozen=True)
class Source:
    path: Path
    file: str
    """From the input folder."""
    stem: str
    """What its results are named by. No two sources share one."""

    @property
    def is_video(self) -> bool:
        return ending(self.file) in video.ENDINGS


def find_sources(given: Path, findings: Findings) -> list[Source]:
    kinds = ", ".join(sorted(_ENDINGS))
    if given.is_file():
        if ending(given.name) not in _ENDINGS:
            raise InputError(f"{given} is neither an image nor a video. Its name must end in one of {kinds}.")
        return [Source(given, given.name, given.stem)]
    if not given.is_dir():
        raise InputError(f"There is no file or folder at {given}. Check the path.")
    files = [file for file in Tree(given, findings).files if ending(file) in _ENDINGS]
    homes = {up for file in files for up in PurePosixPath(file).parents}
    written = ((home, name) for home in homes for name, _ in written_in(given / home))
    results = {str(home / name) for home, name in written if not name.startswith(COPIES)}
    kept = [
        file
        for file in files
        if file not in results and not (ending(file) in images.ENDINGS and label_files.is_mask(file))
    ]
    if left_out := len(files) - len(kept):
        findings.note(f"Left out: {count(left_out, 'file')} of labels or earlier results.")
    if not kept:
        raise InputError(" ".join([f"{given} holds no images or videos ({kinds}).", *findings.notes]))
    return [Source(given / file, file, stem) for file, stem in zip(kept, distinct_stems(kept), strict=True)]


def distinct_stems(files: Sequence[str]) -> list[str]:
    """a.png and a.jpg keep their endings. Names that differ only in case get numbers, as many disks need."""

    def key(name: str) -> str:
        return unicodedata.normalize("NFC", name).casefold()

    plain = [file[: -len(ending(file))] for file in files]
    uses, taken, stems = Counter(map(key, plain)), set(), []
    for file, stem in zip(files, plain, strict=True):
        name, number = stem if uses[key(stem)] == 1 else file, 1
        while key(name) in taken:
            name = f"{file}-{(number := number + 1)}"
        taken.add(key(name))
        stems.append(name)
    return stems
