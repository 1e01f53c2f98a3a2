"""`data check`: shows what was understood of a folder, before anything is trained on it."""

import json
from pathlib import Path
from typing import Any

from rich import box
from rich.table import Table

from pupiltune.console import console
from pupiltune_spaces.data import DataSettings
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.files import cache_folder
from pupiltune_trainables.data.dataset import open_dataset
from pupiltune_trainables.data.selection import select_frames
from pupiltune_trainables.data.sheet import write_sheet

_COLUMNS = {"Frames": "{frames:,}", "Groups": "{groups:,}", "Presence": "{presence:.0%}"}
_AMOUNTS: dict[str, dict[str, str]] = {
    "segmentation": {"Pixel share": "{pixel_share:.2%}"},
    "detection": {"Boxes": "{boxes:,}"},
    "classification": {},
}


def check_data(settings: DataSettings, *, as_json: bool = False, sheet: Path | None = None) -> dict[str, Any]:
    """Prints and returns the summary, and writes a contact sheet. One InputError lists every problem."""
    if sheet:
        _check_sheet(sheet, settings)
    dataset = open_dataset(settings, progress=True)
    summary = dataset.summary()
    if settings.labeled or settings.folds or settings.unlabeled is not None:
        chosen = select_frames(dataset, settings, seed=0)
        summary["selection"] = {
            part: len(getattr(chosen, part)) for part in ("labeled", "unlabeled", "val", "test")
        }
    sheet = sheet or cache_folder() / "sheets" / f"{dataset.digest[:12]}.png"
    try:
        sheet.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_sheet(dataset, sheet)
    except OSError as error:
        raise InputError(
            f"The contact sheet {sheet} cannot be written: {error.strerror}. Choose another."
        ) from None
    summary["sheet"] = str(sheet)
    if as_json:
        print(json.dumps(summary, indent=2))
    else:
        _show(summary)
    return summary


def _check_sheet(sheet: Path, settings: DataSettings) -> None:
    if sheet.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise InputError(f"The contact sheet {sheet} must be a picture. End its name with .png or .jpg.")
    for source in settings.all_sources:
        if isinstance(source.path, Path) and sheet.resolve().is_relative_to(
            source.path.expanduser().resolve()
        ):
            raise InputError(
                f"The contact sheet {sheet} would lie among the data in {source.path}. Put it elsewhere."
            )


def _show(summary: dict[str, Any]) -> None:
    splits = _table(["Split"], ["Labelled", "Unlabelled", "Groups"])
    columns = _COLUMNS | _AMOUNTS[summary["task"]]
    classes = _table(["Split", "Class"], list(columns))
    for split, found in summary["splits"].items():
        splits.add_row(split, *(f"{found[key]:,}" for key in ("labeled", "unlabeled", "groups")))
        for number, (name, shown) in enumerate(found["classes"].items() if found["labeled"] else []):
            classes.add_row(
                "" if number else split, name, *(cell.format(**shown) for cell in columns.values())
            )
    console.print(splits, classes)
    if len(summary["sources"]) > 1:
        sources = _table(["Source"], ["Labelled", "Unlabelled"])
        for source in summary["sources"]:
            sources.add_row(source["name"], f"{source['labeled']:,}", f"{source['unlabeled']:,}")
        console.print(sources)
    for note in summary["notes"]:
        console.print(note, style="yellow" if note in summary["warnings"] else None, soft_wrap=True)
    if chosen := summary.get("selection"):
        line = "Frames in a run: {labeled:,} labelled, {unlabeled:,} unlabelled, {val:,} val, {test:,} test."
        console.print(line.format(**chosen), soft_wrap=True)
    console.print(f"Contact sheet: {summary['sheet']}", soft_wrap=True)


def _table(words: list[str], numbers: list[str]) -> Table:
    table = Table(*words, box=box.SIMPLE_HEAD)
    for header in numbers:
        table.add_column(header, justify="right")
    return table
