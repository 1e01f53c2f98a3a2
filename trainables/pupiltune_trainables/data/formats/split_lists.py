"""Text files that list a split's images: Pascal VOC's `ImageSets/Main/val.txt`, and YOLO's `val.txt`."""

import re
from collections import defaultdict
from collections.abc import Iterable

from pupiltune_trainables.data.findings import Findings, some
from pupiltune_trainables.data.formats import folders, images
from pupiltune_trainables.data.formats.reading import read_lines, reading
from pupiltune_trainables.data.items import Item, ending, stem
from pupiltune_trainables.data.tree import Tree


def apply(
    files: list[str], items: Iterable[Item], tree: Tree, absent: list[str], findings: Findings
) -> list[str]:
    """Gives the listed images their splits, and returns those of `files` that are such lists."""
    lists = {file: split for file in files if (split := folders.split_of_list(file))}
    by_stem = defaultdict(list)
    for item in items if lists else []:
        by_stem[item.stem.casefold()].append(item)
    listed_in: dict[str, str] = {}
    for file, split in lists.items():
        with findings.collecting(), reading(path := tree.path(file), "lists of images"):
            for at, line in read_lines(path):
                name = re.split(r"[\\/]", line)[-1]
                fits = by_stem[(stem(name) if ending(name) in images.ENDINGS else name).casefold()]
                if len(fits) > 1:
                    found = tree.find(line, path, split, {item.file for item in fits}.__contains__)
                    fits = [item for item in fits if item.file == found] or fits
                if not fits:
                    absent.append(f"{path}, line {at}: {line}")
                elif len(fits) > 1:
                    rule = "A listed name must fit one file. Write it with its folder."
                    findings.problem(rule, f"{line} in {path} fits {some([item.file for item in fits])}")
                elif lists[earlier := listed_in.setdefault(fits[0].file, file)] != split:
                    rule = "An image must be in one split. Remove it from one of the files."
                    findings.problem(rule, f"{line} is in {earlier} and {file}")
                else:
                    fits[0].split = split
    if lists:
        findings.note(f"Splits as listed in {some(lists)}.")
    return list(lists)
