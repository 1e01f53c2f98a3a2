from collections.abc import Mapping
from pathlib import Path

from pupiltune.console import say
from pupiltune.inputs import load_label_settings
from pupiltune.reviewing import key, readers, sheet, tables
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.loading import Overrides
from pupiltune_spaces.places import Place, locate
from pupiltune_trainables.data.findings import Findings, count
from pupiltune_trainables.data.mirror import local_folder
from pupiltune_trainables.data.references import References
from pupiltune_trainables.data.splits import shuffled


def review_write(
    data: str | Place,
    *,
    out: str | Path,
    models: Mapping[str, str | Path] | None = None,
    doctors: Mapping[str, str | Path] | None = None,
    images: int | None = None,
    names: str | None = None,
    overrides: Overrides = (),
) -> Path:
    """Writes a blinded, shuffled sheet of each reader's boxes on the test images, and returns the raters' folder."""
    models, doctors, folder = models or {}, doctors or {}, locate(out)
    kinds: dict[str, key.Kind] = {**dict.fromkeys(models, "model"), **dict.fromkeys(doctors, "doctor")}
    if not kinds or len({*kinds} - {tables.DOCTORS}) < len(models) + len(doctors):
        raise InputError(
            "A review needs readers, each with a name of its own: --model NAME=RUN, --doctor NAME=BOXES."
        )
    if not isinstance(folder, Path) or (folder.exists() and (folder.is_file() or any(folder.iterdir()))):
        raise InputError(
            f"--out {out} must be a new or empty folder on a disk, so that no key is lost. Choose another."
        )
    if images is not None and images < 1:
        raise InputError(f"--images {images} leaves nothing to rate. Give 1 or more.")
    settings = load_label_settings(local_folder(locate(data)), "detection", overrides)
    if settings.task != "detection":
        raise InputError(f"A review rates boxes, and data.task is {settings.task}. Give a folder of boxes.")
    references, findings = References(settings), Findings()
    boxes = {
        name: readers.of_doctor(local_folder(locate(path)), references, findings)
        for name, path in doctors.items()
    }
    rows = _chosen(references, boxes, images, findings)
    for name, path in models.items():
        boxes[name] = readers.of_model(local_folder(locate(path)), references, rows, names, findings)
    findings.raise_problems("The review")
    written = sheet.write(folder, references, rows, boxes, kinds, findings)
    say(
        *findings.notes,
        f"{count(len(written.items), 'item')}: {count(len(rows), 'image')} × {count(len(kinds), 'reader')}.",
        f"Give the raters {folder / sheet.FOLDER}, and keep {folder / key.FILE} from them.",
    )
    return folder / sheet.FOLDER


def _chosen(
    references: References, doctors: dict[str, readers.Boxes], most: int | None, findings: Findings
) -> list[int]:
    """The test images that every doctor has been through; with `most`, a draw that their names decide."""
    rows = references.scored.tolist()
    if absent := [row for row in rows if not references.has_image(row)]:
        raise InputError(
            f"A review shows the images, and {references.items[absent[0]].path} is not there. Give the data folder."
        )
    for name, boxes in doctors.items():
        if lacking := [references.names[row] for row in rows if row not in boxes]:
            if len(lacking) == len(rows):
                raise InputError(
                    f"The boxes of {name} are for none of the images under review, such as {lacking[0]}."
                )
            findings.note(
                f"Left out, since {name} has not labelled them: {count(len(lacking), 'image')}, such as {lacking[0]}."
            )
        rows = [row for row in rows if row in boxes]
    order = shuffled([references.names[row] for row in rows], references.settings.split_seed)
    return [rows[at] for at in order[:most]]
