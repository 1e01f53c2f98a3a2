"""What a source's values and titles mean: by its `classes`, what we know of it, and then its `mapping`."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from pupiltune_trainables.data import known
from pupiltune_trainables.data.census import Census, Mark, distinct, fold
from pupiltune_trainables.data.findings import Findings, count, some
from pupiltune_trainables.data.known import BACKGROUND
from pupiltune_trainables.data.layers import BLURRED
from pupiltune_trainables.data.scan import Scan

IGNORED, ANY_OTHER = "ignore", "*"
MOST_INFERRED = 40
_RARE = 0.02  # as a share of the masks
_SPECK = 12  # pixels in a mask
_BLUR_VALUES = 8  # this many unknown values in one mask are no slip of the hand


def listed(classes: list[str] | dict[str, str]) -> list[str]:
    """A table's names in the order of its values; those of colours and titles come last."""
    if isinstance(classes, list):
        return classes
    keys = sorted(classes, key=lambda key: int(key) if key.isdecimal() else 1 << 32)
    return distinct(classes[key] for key in keys)


def names_in(classes: list[str] | dict[str, str]) -> list[str]:
    """Class names in id order, the background first."""
    if isinstance(classes, list):
        return classes
    names = [name for name in listed(classes) if name != IGNORED]
    first = [name for name in names if fold(name) == BACKGROUND]
    first += [classes[key] for key in ("0", "#000000") if classes.get(key, IGNORED) != IGNORED]
    return distinct([*first[:1], *names] if first else [BACKGROUND, *names])


def as_table(classes: list[str] | dict[str, str]) -> dict[str, str]:
    keyed = {str(n): name for n, name in enumerate(classes)} if isinstance(classes, list) else classes
    return {fold(key): name for key, name in keyed.items()}


def _first(table: dict[str, str], keys: Iterable[str]) -> str | None:
    return next((table[key] for key in keys if key in table), None)


class Legend:
    """`classes` are the source's, background first; `meaning` gives each mark's class or IGNORED."""

    def __init__(self, scan: Scan, census: Census, so_far: list[str], findings: Findings) -> None:
        self._scan, self._census, self._findings = scan, census, findings
        source, self._spellings = scan.source, census.spellings()
        self._mapping = as_table(source.mapping) if isinstance(source.mapping, dict) else {}
        self._ignored = {fold(key) for key in source.ignore or []}
        marks = [mark for mark, keys in self._spellings.items() if self._ignored.isdisjoint(keys)]
        self._titles = [mark for mark in marks if mark.drawn and mark.name not in known.STRAY_TITLES]
        values = (self._spellings[mark][-1] for mark in marks if not mark.drawn)
        self._values = {int(value) for value in values if value.isdecimal()}
        self.known = self._recognise()
        self._renames = as_table(self.known.mapping) if self.known else {}
        self._own, names = self._own_names(so_far)
        if self.known:
            names = names_in(source.classes or []) if self._declares(self.known) else self.known.classes
        self.classes = self._mapped(names)
        self.meaning = {mark: name for mark in census.frames if (name := self._class_of(mark))}
        self._report_unknown()
        self._check_palettes()

    def _recognise(self) -> known.Known | None:
        source = self._scan.source
        if isinstance(source.mapping, str):
            return known.ready(source.mapping, self._values)
        readings = known.recognise(self._census.stem, self._values, self._census.titles)
        if fitting := [reading for reading in readings if self._declares(reading)]:
            return fitting[0]
        # Sets that label only instruments are often given Cataract-1K's names, where 1 would be the iris.
        borrowed = self._declares(known.CATARACT_1K) and not source.mapping
        if readings and (source.classes is None or (borrowed and known.INSTRUMENT in readings[0].classes)):
            title, classes = readings[0].title, ", ".join(readings[0].classes)
            self._findings.note(f"Classes of {self._scan.name}, taken for {title}: {classes}.")
            return readings[0]
        return None

    def _declares(self, reading: known.Known) -> bool:
        given = self._scan.source.classes
        return isinstance(given, list) and {*map(fold, given)} == {*reading.classes}

    def _own_names(self, so_far: list[str]) -> tuple[dict[str, str], list[str]]:
        """The source's own name for each value or title, and those names in id order."""
        given = self._scan.source.classes
        binary = known.is_binary(self._values)
        ids_fit = isinstance(given, list) and (
            len(given) == 2 if binary else max(self._values, default=0) < len(given)
        )
        if self.known and not ids_fit and not isinstance(given, dict):
            classes: list[str] | dict[str, str] = self.known.ids
        elif given is None and isinstance(self._scan.source.mapping, dict):
            classes = self._scan.source.mapping
        else:
            classes = given or self._infer(so_far)
        names = names_in(classes)
        table = {fold(name): name for name in names} | as_table(classes)
        if binary and len(names) == 2 and isinstance(classes, list):
            table |= {"255": names[1], "65535": names[1]}
        if isinstance(classes, dict):
            table.setdefault("0", names[0])
        return table, names

    def _infer(self, so_far: list[str]) -> list[str] | dict[str, str]:
        if self._values and so_far:
            if self._values == set(range(len(so_far))) or (
                known.is_binary(self._values) and len(so_far) == 2
            ):
                return so_far
            rule = f"Masks that do not use all {len(so_far)} ids need their source's `classes` or `mapping`."
            self._findings.problem(
                rule, f"{self._scan.name} holds {some([str(v) for v in sorted(self._values)], 8)}"
            )
        classes: list[str] | dict[str, str]
        if self._titles:
            likely = self._census.likely_titles(self._titles, self._scan.titles)
            classes = {"#000000": BACKGROUND} | {title: title for title in likely}
        elif known.is_binary(self._values):
            classes = [BACKGROUND, "foreground"]
        else:  # ids count up without a gap and are more than a rare speck, so a stray value stays an error
            uses, areas = Counter[str](), Counter[str]()
            for mark, frames in self._census.frames.items():
                uses[self._spellings[mark][-1]] += frames
                areas[self._spellings[mark][-1]] += self._census.pixels[mark]
            common = {
                value
                for value in self._values
                if uses[str(value)] >= _RARE * max(uses.values())
                or areas[str(value)] > _SPECK * uses[str(value)]
            }
            last = next(n for n in range(1, len(common) + 2) if n not in common)
            classes = [BACKGROUND, *(f"class_{n}" for n in range(1, last if last <= MOST_INFERRED else 1))]
        names = some(names_in(classes), 12)
        self._findings.note(
            f"Classes of {self._scan.name}, inferred from its labels: {names}. data.classes sets them."
        )
        return classes

    def _mapped(self, names: list[str]) -> list[str]:
        """The classes that are left once the mapping has renamed or merged them."""
        if not isinstance(self._scan.source.mapping, dict):
            return names
        targets = names_in(self._scan.source.mapping)[1:]
        kept = [
            name
            if fold(name) in map(fold, targets)
            else _first(self._mapping, [fold(name), ANY_OTHER]) or name
            for name in names[1:]
        ]
        if self._scan.source.classes and kept == names[1:]:
            return names  # nothing was renamed, so a new name is a slip, and is reported when it is used
        return distinct(
            name
            for name in [names[0], *kept, *targets]
            if name != IGNORED and (name == names[0] or fold(name) != BACKGROUND)
        )

    def _class_of(self, mark: Mark) -> str | None:
        keys = list(self._spellings[mark])
        name = _first(self._own, keys)
        if renamed := _first(self._renames, [fold(name)] if name else keys):
            keys, name = [*keys, fold(name or renamed)], renamed
        keys += [fold(name)] if name else []
        if not self._ignored.isdisjoint(keys):
            return IGNORED
        stray = BACKGROUND if mark.drawn and mark.name in known.STRAY_TITLES else None
        if mapped := _first(self._mapping, keys) or (stray if not name else None):
            return mapped
        if name and fold(name) == fold(self.classes[0]):
            return name
        return self._mapping.get(ANY_OTHER) or name or self._own.get(ANY_OTHER)

    def _report_unknown(self) -> None:
        unknown = [mark for mark in self._census.frames if mark not in self.meaning]
        per_mask = Counter(self._census.example[mark] for mark in unknown if not mark.drawn)
        if per_mask and (worst := per_mask.most_common(1)[0])[1] >= _BLUR_VALUES:
            rule = f"{BLURRED} If each value is a class, name them in data.classes."
            self._findings.problem(rule, f"{worst[0]} holds {worst[1]} values outside the classes")
            unknown = [mark for mark in unknown if mark.drawn]
        classes = some(self.classes, 12)
        for mark in sorted(unknown, key=lambda mark: -self._census.frames[mark]):
            if mark.drawn:
                rule = (
                    f"Each title must belong to a class ({classes}). Map it: data.mapping={{TITLE: CLASS}}. "
                    "Mapped to background it is not drawn; in data.ignore its pixels are not scored."
                )
            else:
                rule = (
                    f"Each mask value must belong to a class ({classes}). Mend the mask, list the value in "
                    "data.ignore, or name all: data.classes={0: background, 128: iris, '#ff0000': pupil}."
                )
            frames = count(self._census.frames[mark], "frame")
            self._findings.problem(rule, f"{mark} is in {frames}, such as {self._census.example[mark]}")

    def _check_palettes(self) -> None:
        colours, classes = defaultdict(set), defaultdict(set)
        for mark, index, colour in self._census.palette:
            colours[index].add(colour)
            classes[colour].add(self.meaning.get(mark))
        for mark, index, colour in self._census.palette:
            if len(colours[index]) > 1 and len(classes[colour] - {None}) > 1:
                rule = "Palettes must number colours alike. Name the colours: data.classes={'#ff0000': iris}."
                self._findings.problem(rule, f"{self._census.example[mark]} has {mark}")
