"""A second look at the splits, for signs of one patient that the groups did not heed."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from pupiltune_spaces.data import DataSettings
from pupiltune_trainables.data import groups
from pupiltune_trainables.data.findings import Findings, count
from pupiltune_trainables.data.formats.reading import whole_number
from pupiltune_trainables.data.items import KEPT_OUT, Frame

_EYE = re.compile(r"(?i)(?<![a-z])(left|right|od|os|le|re|l|r)(?:[-_ ]?eye)?(?![a-z])")
_PATIENT_COLUMN = re.compile(
    r"(patient|pat|pt|subject|participant|case)_?(id|no|nr|num|number|code|name)|participant|mrn|pid"
)
_MOST_CLASS_FOLDERS = 12

_EYES = (
    "Both eyes of a patient must lie in one split. Set data.group to the patient's part of the name, "
    r"as in data.group='(\d+)', or to '(.*)' if these are different patients."
)
_LISTED = (
    "A patient must lie in one split. Name the manifest's column of patients `group` and spell each alike, "
    "or set data.group='(.*)' if every image stands alone."
)
_FOLDERS = (
    "Beside a manifest of classes, a folder may be a class or a patient. If it is a patient, set "
    "data.group='([^/]+)/[^/]+$'; if every image stands alone, data.group='(.*)'."
)
Kin = tuple[str, list[Frame]]  # a rule, and the frames that it would keep together


def report(frames: Sequence[Frame], units: list[int], settings: DataSettings, findings: Findings) -> None:
    """A problem where the groups were guessed from less than these signs, and else a warning."""
    # Folds may part any two units.
    parts = units if settings.folds else [frame.split for frame in frames]
    part_of = {id(frame): part for frame, part in zip(frames, parts, strict=True)}
    for number, source in enumerate(settings.all_sources):
        own = [f for f in frames if f.source == number and f.split != KEPT_OUT and not f.item.video]
        doubts = []
        for rule, kin in (*_by_eyes(own), *_by_manifest(own), *_by_folder(own)):
            if other := next((frame for frame in kin if part_of[id(frame)] != part_of[id(kin[0])]), None):
                pair = " and ".join(
                    f"{frame.item.file} ({f'group {frame.group}' if settings.folds else frame.split})"
                    for frame in (kin[0], other)
                )
                if source.group or (rule == _EYES and other.grouped_by not in (groups.BY_NAME, groups.ALONE)):
                    doubts.append(pair)
                else:
                    findings.problem(rule, pair)
        if doubts:
            findings.warn(
                f"What looks like one patient is split in {count(len(doubts), 'case')}, such as {doubts[0]}. "
                "If it is, the scores flatter the model: check data.group."
            )


def _by_eyes(frames: list[Frame]) -> Iterator[Kin]:
    """`17_L2` and `17_R1`, or `OD_17` and `OS_17`."""
    named, eyes = defaultdict(list), defaultdict(set)
    for frame in frames:
        name = groups.ROBOFLOW.sub("", frame.item.stem)
        if eye := _EYE.search(name):
            before, after = name[: eye.start()], name[eye.end() :]
            whole = groups.CASE.search(after) or not re.search(r"\d", before)
            named[patient := groups.key(f"{before} {after}" if whole else before)].append(frame)
            eyes[patient].add(eye[1].lower())
    for patient, kin in named.items():
        # Names that start again in each folder tell nothing.
        if len(eyes[patient]) > 1 and len({f.item.stem for f in kin}) == len({f.item.file for f in kin}):
            yield _EYES, kin


def _by_manifest(frames: list[Frame]) -> Iterator[Kin]:
    """A column under a header that we do not take for the group, or 17 saved as 17.0 in one of two lists."""
    listed = defaultdict(list)
    for frame in frames:
        cells = (cell for name, cell in (frame.item.tags or {}).items() if _PATIENT_COLUMN.fullmatch(name))
        if patient := frame.item.group or next(cells, None):
            listed[groups.key(whole_number(patient))].append(frame)
    return ((_LISTED, kin) for kin in listed.values())


def _by_folder(frames: list[Frame]) -> Iterator[Kin]:
    """Folders that were taken for classes, until a manifest gave others."""
    filed = defaultdict(list)
    for frame in frames:
        item = frame.item
        if (
            item.class_folder
            and item.label
            and item.label.path != item.path
            and frame.grouped_by == groups.ALONE
        ):
            filed[item.class_folder].append(frame)
    for folder, kin in filed.items():
        if len(filed) > _MOST_CLASS_FOLDERS or groups.CASE.search(folder):
            yield _FOLDERS, kin
