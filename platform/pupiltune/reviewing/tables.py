"""The clinical score of each model and doctor, and each model's difference from the doctors."""

from typing import Any

import numpy as np

from pupiltune.reviewing.key import Key
from pupiltune.reviewing.ratings import PARTS, Ratings
from pupiltune_analysis import wording
from pupiltune_analysis.sheet import Sheet
from pupiltune_analysis.significance import holm, seed_video_test
from pupiltune_spaces.errors import InputError

DOCTORS = "All doctors"
_BEST = len(PARTS)


def tabulate(key: Key, ratings: Ratings) -> dict[str, Sheet]:
    """Only images that are rated for every reader count, so that all are judged on the same."""
    codes = {(entry.reader, entry.image): code for code, entry in key.items.items()}
    images = {entry.image: entry for entry in sorted(key.items.values(), key=lambda entry: entry.image)}
    rated = [entry for name, entry in images.items() if all(codes[r, name] in ratings for r in key.readers)]
    if not rated:
        raise InputError(
            f"No image is rated for every reader yet: {len(ratings)} of {len(key.items)} items have ratings."
        )
    points = {
        reader: np.array([np.mean(ratings[codes[reader, entry.image]], axis=0) for entry in rated])
        for reader in key.readers
    }
    kinds: dict[str, str] = dict(key.readers)
    doctors = [reader for reader, kind in kinds.items() if kind == "doctor"]
    if len(doctors) > 1:
        points[DOCTORS], kinds[DOCTORS] = np.mean([points[reader] for reader in doctors], axis=0), "doctor"
    groups, lesions = (np.array([getattr(entry, name) for entry in rated]) for name in ("group", "lesions"))
    subsets = {"all": np.ones(len(rated), bool)}
    if len(set(lesions)) > 1:
        subsets |= {kind: lesions == kind for kind in ("single", "multiple", "none") if kind in lesions}
    records = [
        {"lesions": subset, "reader": reader, "kind": kinds[reader], "images": int(inside.sum())}
        | dict(zip(PARTS, own[inside].mean(0).tolist(), strict=True))
        | _mean(own[inside].sum(1), groups[inside], "score", 0)
        for subset, inside in subsets.items()
        for reader, own in points.items()
    ]
    notes = ["Raters are averaged for each item. Intervals are over patients, for these readers and raters."]
    if left_out := len(images) - len(rated):
        notes.append(f"Left out, since not every reader's item is rated: {left_out} of {len(images)} images.")
    sheets = {"scores": _scores(records, notes)}
    if doctors and (models := [reader for reader, kind in kinds.items() if kind == "model"]):
        against = DOCTORS if len(doctors) > 1 else doctors[0]
        differences = {model: (points[model] - points[against]).sum(1) for model in models}
        sheets["differences"] = _differences(differences, against, groups)
    return sheets


def _mean(values: np.ndarray, groups: np.ndarray, name: str, least: float) -> dict[str, Any]:
    """With its 95 % interval and the p of its being 0, if there are two groups and the values vary."""
    _, member, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    mean, by_group = float(values.mean()), np.bincount(member, values) / sizes
    if np.ptp(by_group) < 1e-9:
        return {name: mean, "ci_low": None, "ci_high": None} | ({"p_value": None} if least else {})
    found = seed_video_test([by_group[None]], sizes)
    low, high = max(mean - float(found.margin), least), min(mean + float(found.margin), _BEST)
    return {name: mean, "ci_low": low, "ci_high": high} | ({"p_value": float(found.p_value)} if least else {})


def _scores(records: list[dict[str, Any]], notes: list[str]) -> Sheet:
    header = [
        "Lesions",
        "Reader",
        "Images",
        "Diagnosis",
        "None missed",
        "Placement",
        "Score",
        "95 % CI",
    ]
    rows = [
        [
            *(str(record[name]) for name in ("lesions", "reader", "images")),
            *(wording.number(record[name], 2) for name in (*PARTS, "score")),
            wording.NONE if record["ci_low"] is None else f"{record['ci_low']:.2f}–{record['ci_high']:.2f}",
        ]
        for record in records
    ]
    return Sheet(f"Clinical score, from 0 to {_BEST}", header, rows, 2, notes, records)


def _differences(differences: dict[str, np.ndarray], against: str, groups: np.ndarray) -> Sheet:
    records: list[dict[str, Any]] = [
        {"model": model, "against": against} | _mean(values, groups, "difference", -_BEST)
        for model, values in differences.items()
    ]
    tested = [record for record in records if record["p_value"] is not None]
    for record, p_value in zip(tested, holm([record["p_value"] for record in tested]), strict=True):
        record["p_value"] = p_value
    rows = [
        [
            record["model"],
            wording.number(record["difference"], 2, signed=True),
            wording.interval(record["ci_low"], record["ci_high"], 2),
            wording.probability(record["p_value"]),
        ]
        for record in records
    ]
    header, notes = (
        ["Model", "Difference", "95 % interval", "p"],
        ["Paired by image; p has Holm's correction."],
    )
    return Sheet(f"Each model − {against}", header, rows, 1, notes, records)
