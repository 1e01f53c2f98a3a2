"""Is A better than B? The verdict, with the usual per-image tests beside it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

import pyarrow as pa

from pupiltune_analysis import wording
from pupiltune_analysis.grids import Grid, grid_of
from pupiltune_analysis.metrics import MACRO, METRICS, VOCABULARIES, Vocabulary
from pupiltune_analysis.pairing import check_paired, rows_of_split
from pupiltune_analysis.score_schema import conform
from pupiltune_analysis.significance import ALPHA, holm, seed_group_test
from pupiltune_analysis.tags import Tag, grids_by_tag
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.tasks import TaskName


@dataclass(frozen=True)
class Comparison(Mapping[str, Any]):
    """A − B in one metric, for one class or (`class_name` None) the macro mean. Also readable by key."""

    task: TaskName
    metric: str
    class_name: str | None
    split: str | None
    mean_a: float
    mean_b: float
    difference: float
    ci_low: float | None
    ci_high: float | None
    p_value: float | None
    """With the 95 % interval, from the test over seeds and videos; None with only one of each."""
    p_holm: float | None
    """`p_value` after Holm's correction for the comparisons that it stands among."""
    degrees_of_freedom: float | None
    seeds_a: int
    seeds_b: int
    groups: int
    units: int
    unit: str
    paired_t: float | None
    paired_t_p: float | None
    wilcoxon_p: float | None
    effect_size: float | None
    delong_z: float | None
    delong_p: float | None
    caveats: tuple[str, ...]
    """What cannot be concluded."""
    details: tuple["Comparison", ...] = ()
    """The other metrics, and each class."""
    by_tag: dict[Tag, "Comparison"] = field(default_factory=dict)
    """The same score on the images of each tag's value."""

    def __getitem__(self, key: str) -> Any:
        return vars(self)[key]

    def __iter__(self) -> Iterator[str]:
        return (own.name for own in fields(self))

    def __len__(self) -> int:
        return len(fields(self))

    @property
    def words(self) -> Vocabulary:
        return VOCABULARIES[self.task]

    @property
    def title(self) -> str:
        return METRICS[self.metric].title_for(self.class_name)

    @property
    def significant(self) -> bool:
        return self.p_holm is not None and self.p_holm < ALPHA

    @property
    def a_leads(self) -> bool:
        return (self.difference > 0) == METRICS[self.metric].higher_is_better

    def swapped(self) -> "Comparison":
        """B − A."""

        def minus(value: float | None) -> float | None:
            return None if value is None else -value

        return replace(
            self,
            mean_a=self.mean_b,
            mean_b=self.mean_a,
            seeds_a=self.seeds_b,
            seeds_b=self.seeds_a,
            difference=-self.difference,
            ci_low=minus(self.ci_high),
            ci_high=minus(self.ci_low),
            paired_t=minus(self.paired_t),
            effect_size=minus(self.effect_size),
            delong_z=minus(self.delong_z),
            details=tuple(detail.swapped() for detail in self.details),
            by_tag={tag: found.swapped() for tag, found in self.by_tag.items()},
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            **self,
            "significant": self.significant,
            "caveats": list(self.caveats),
            "details": [detail.to_dict() for detail in self.details],
            "by_tag": [
                {"tag": tag.name, "value": tag.value} | own.to_dict() for tag, own in self.by_tag.items()
            ],
        }

    def sentence(self, name_a: str, name_b: str) -> str:
        """What won, by how much, and how sure that is."""
        decimals, words = METRICS[self.metric].decimals, self.words
        is_headline = self.class_name is MACRO and self.metric == words.metrics[0]
        what = words.headline if is_headline else f"{self.class_name or 'macro'} {self.title}"
        means = " against ".join(wording.number(mean, decimals) for mean in (self.mean_a, self.mean_b))
        gap = wording.number(self.difference, decimals, signed=True)
        if self.p_value is None:
            return (
                f"{name_a} and {name_b} score {means} in {what} ({gap}), but with one seed and one {words.group} "
                "this cannot be told from chance."
            )
        p = wording.probability(self.p_holm)
        evidence = (
            f"{means} in {what}, a difference of {gap} "
            f"(95 % interval {wording.interval(self.ci_low, self.ci_high, decimals)}; "
            f"{'' if self.p_holm == self.p_value else 'Holm-corrected '}p {p if '<' in p else f'= {p}'})"
        )
        if not self.significant:
            return f"No significant difference between {name_a} and {name_b}: {evidence}."
        verdict = f"{name_a} {'beats' if self.a_leads else 'loses to'} {name_b}"
        if min(self.seeds_a, self.seeds_b) == 1:
            verdict += ", as trained here"
        return f"{verdict}{f', on this one {words.group}' if self.groups == 1 else ''}: {evidence}."


def compare_scores(
    a: pa.Table, b: pa.Table, *, split: str | None = None, per_volume: bool = False
) -> Comparison:
    """A − B in the task's headline score. In `details`, Holm's correction runs over the classes of each metric."""
    a, b = conform(a, "The first set of scores"), conform(b, "The second set of scores")
    split, a, b = rows_of_split(a, b, split)
    found = compare_grids(grid_of(a, per_volume=per_volume), grid_of(b, per_volume=per_volume), split)
    headline, *details = corrected(found)
    parts_a, parts_b = (grids_by_tag(scores, per_volume=per_volume) for scores in (a, b))
    tagged = compare_tags(parts_a, parts_b, split)
    by_tag = dict(zip(tagged, corrected(list(tagged.values())), strict=True))
    return replace(headline, details=tuple(details), by_tag=by_tag)


def compare_tags(a: Mapping[Tag, Grid], b: Mapping[Tag, Grid], split: str | None) -> dict[Tag, Comparison]:
    """The headline for each tag's value that has one, and that both sides give to the same images."""
    found = {}
    for tag in (tag for tag in a if tag in b):
        with suppress(InputError):
            (found[tag],) = compare_grids(a[tag], b[tag], split, headline_only=True)
    return found


def compare_grids(a: Grid, b: Grid, split: str | None, *, headline_only: bool = False) -> list[Comparison]:
    """Every metric, macro and per class, that both sides have. The headline comes first."""
    check_paired(a, b)
    a.check_defined()
    wanted = [(metric, name) for metric in a.words.metrics for name in (MACRO, *a.listed_classes)]
    same_labels = a.has_labels_of(b)
    found = (
        _compare(a, b, *score, split, same_labels) for score in (wanted[:1] if headline_only else wanted)
    )
    return [comparison for comparison in found if comparison is not None]


def corrected(comparisons: list[Comparison]) -> list[Comparison]:
    """Applies Holm's correction within each family: one metric's macro means, or its classes."""
    families: dict[tuple[str, bool], dict[int, float]] = {}
    for index, comparison in enumerate(comparisons):
        if comparison.p_value is not None:
            family = (comparison.metric, comparison.class_name is MACRO)
            families.setdefault(family, {})[index] = comparison.p_value
    p_holm: dict[int, float] = {}
    for p_values in families.values():
        p_holm.update(zip(p_values, holm(list(p_values.values())), strict=True))
    return [replace(comparison, p_holm=p_holm.get(index)) for index, comparison in enumerate(comparisons)]


def _compare(
    a: Grid, b: Grid, metric: str, name: str | None, split: str | None, same_labels: bool
) -> Comparison | None:
    if not (contrast := a.contrast(b, metric, name)):
        return None
    first, second = contrast.a.by_seed, contrast.b.by_seed
    difference = float(first.mean() - second.mean())
    low = high = p_value = freedom = None
    if max(contrast.groups, len(first), len(second)) > 1:
        terms = [contrast.a - contrast.b] if a.seeds == b.seeds else [contrast.a, -contrast.b]
        estimate = seed_group_test(terms, contrast.group_df, contrast.slack)
        low, high = difference - float(estimate.margin), difference + float(estimate.margin)
        p_value, freedom = float(estimate.p_value), float(estimate.degrees_of_freedom)
    return Comparison(
        task=a.task,
        metric=metric,
        class_name=name,
        split=split,
        mean_a=float(first.mean()),
        mean_b=float(second.mean()),
        difference=difference,
        ci_low=low,
        ci_high=high,
        p_value=p_value,
        p_holm=p_value,
        degrees_of_freedom=freedom,
        seeds_a=len(first),
        seeds_b=len(second),
        groups=contrast.groups,
        units=contrast.units,
        unit=a.unit,
        caveats=_caveats(len(first), len(second), contrast.groups, same_labels),
        **asdict(contrast.side_tests),
    )


def _caveats(seeds_a: int, seeds_b: int, videos: int, same_labels: bool) -> tuple[str, ...]:
    applies = {
        "With one seed, the result is about these two trained models. It cannot be concluded that training "
        "again would rank them the same way.": seeds_a == seeds_b == 1,
        "One side is a single model, taken as fixed. Nothing can be concluded about how it would score if "
        "trained again.": (seeds_a == 1) != (seeds_b == 1),
        "With one video or patient, nothing can be concluded about any other.": videos == 1,
        "The two sides' labels differ in their number of pixels. Unless both were scored against the same "
        "labels at the same size, the difference is not the models' alone.": not same_labels,
    }
    return tuple(caveat for caveat, holds in applies.items() if holds)
