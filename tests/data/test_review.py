"""The clinical score, from the blinded sheet to its tables. All ratings here are made up."""

import csv
import json
import re
from random import Random

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright
from scipy import stats

import pupiltune
from analysis.reading import CHROMIUM, OFFLINE
from data.boxed import coco_content, drawn, via_content, voc_text, write, yolo_text
from data.samples import save
from pupiltune.cli import app
from pupiltune.reviewing import readers
from pupiltune_spaces.errors import InputError
from tiny import TINY_FOR, tiny_job, trained

IMAGES = [f"case{number}_01" for number in range(10, 16)]
MODEL, DOCTOR, TITLE = "=SUM(1)", "Dr <b>Who</b>", "<img src=x onerror=alert(1)>"


@pytest.fixture
def review(root, tmp_path, monkeypatch):
    """The model and one doctor draw the first lesion; the other doctor draws the second."""
    monkeypatch.setattr("secrets.SystemRandom", lambda: Random(0))
    write(root, "voc", [("train", "case1_01"), *(("test", name) for name in IMAGES)])
    for name in IMAGES:
        first, second, _ = drawn(name)
        save(tmp_path / f"yolo/{name}.txt", yolo_text([(*first, 0.9), (*second, 0.29)]))
        save(tmp_path / f"bob/{name}.xml", voc_text([second]))
    save(tmp_path / "who.json", via_content({name: drawn(name)[:1] for name in IMAGES}))
    doctors = ["--doctor", f"{DOCTOR}={tmp_path / 'who.json'}", "--doctor", f"Bob={tmp_path / 'bob'}"]
    out = tmp_path / "review"
    app(["review", "write", str(root), "--out", str(out), "--model", f"yolo={tmp_path / 'yolo'}", *doctors])
    return out


def items_of(review):
    return json.loads((review / "key.json").read_text())["items"]


def test_the_sheet_tells_nothing_but_the_boxes(review):
    items = items_of(review)
    order = [(entry["reader"], entry["image"]) for entry in items.values()]
    assert sorted(order) == sorted((reader, name) for reader in ("yolo", DOCTOR, "Bob") for name in IMAGES)
    assert len({tuple(reader for reader, _ in order[start : start + 6]) for start in (0, 6, 12)}) > 1
    for file in (review / "sheet").glob("*.*"):
        assert not any(word in file.read_text() for word in ("yolo", "Who", "Bob", "case1"))
    pictures = {
        pair: (review / f"sheet/pictures/{code}.jpg").read_bytes()
        for code, pair in zip(items, order, strict=True)
    }
    for name in IMAGES:
        assert pictures["yolo", name] == pictures[DOCTOR, name] != pictures["Bob", name]
    code = next(code for code, pair in zip(items, order, strict=True) if pair == ("Bob", IMAGES[0]))
    picture = np.asarray(Image.open(review / f"sheet/pictures/{code}.jpg"), float)
    edges = [
        np.s_[round(12.5 * (y + h)) - 2, round(12.5 * x) : round(12.5 * (x + w))]
        for _, x, y, w, h in drawn(IMAGES[0])
    ]
    assert [picture[edge][:, 1].std() < 15 for edge in edges] == [False, True, False]
    with (review / "sheet/ratings.csv").open() as table:
        assert [list(row.values()) for row in csv.DictReader(table)] == [
            [code, "", "", "", ""] for code in items
        ]
    with pytest.raises(InputError, match="No image is rated"):
        pupiltune.review_read(review)
    with pytest.raises(InputError, match="new or empty"):
        pupiltune.review_write(review.parent / "data", out=review, doctors={"Bob": review.parent / "bob"})


def test_ratings_are_tabulated_by_reader(review, tmp_path):
    random, items = np.random.default_rng(0), items_of(review)
    points = random.integers(0, [2, 2, 3], (2, 3, len(IMAGES), 3)) / [1, 1, 2]  # rater, reader, image, part
    names, plain, saved = ["yolo", DOCTOR, "Bob"], ["item,diagnosis,none_missed,placement"], []
    for code, entry in items.items():
        reader, image = names.index(entry["reader"]), IMAGES.index(entry["image"])
        unrated = (reader, image) == (2, 0)
        plain.append(",".join([code, *("" if unrated else str(value) for value in points[0, reader, image])]))
        right, complete, placed = points[1, reader, image]
        cells = [
            code.lower(),
            ["no", "Yes"][int(right)],
            f"{complete:.0f}",
            f"{placed:g}".replace(".", ","),
            '"a;\nb"',
        ]
        saved += [] if unrated else [";".join(cells)]
    excel = "\ufeffRatings;;;;\r\nItem;Diagnosis;None missed;Placement;Comment\r\n" + "\r\n".join(
        [*sorted(saved)[::-1], ";;;;"]
    )
    files = [save(tmp_path / "a.csv", "\n".join(plain)), save(tmp_path / "b.csv", excel)]
    tables = pupiltune.review_read(review, files)

    totals = points.mean(0).sum(2)[:, 1:]
    expected = dict(zip([*names, "All doctors"], [*totals, totals[1:].mean(0)], strict=True))
    for row in tables["scores"].to_pylist():
        test = stats.ttest_1samp(expected.pop(row["reader"]), 0)
        assert row["images"] == 5
        assert [row["ci_low"], row["ci_high"]] == pytest.approx(np.clip(test.confidence_interval(), 0, 3))
        assert row["diagnosis"] + row["none_missed"] + row["placement"] == pytest.approx(row["score"])
    assert not expected
    (difference,) = tables["differences"].to_pylist()
    assert difference["difference"] == pytest.approx(totals[0].mean() - totals[1:].mean())
    assert difference["p_value"] == pytest.approx(stats.ttest_rel(totals[0], totals[1:].mean(0)).pvalue)

    code = next(iter(items))
    for row, words in [
        (f"{code},2,1,1", "diagnosis must be 0 or 1"),
        (f"{code},1,,1", "line 2 has an empty"),
        ("AAAA-0001,1,1,1", "this review"),
    ]:
        with pytest.raises(InputError, match=words):
            pupiltune.review_read(review, [save(tmp_path / "c.csv", f"{plain[0]}\n{row}")])


@pytest.mark.skipif(not CHROMIUM, reason="needs chromium")
def test_users_text_stays_text(root, tmp_path):
    write(root, "coco", [("test", name) for name in IMAGES])
    content = coco_content({name: drawn(name)[:1] for name in IMAGES})
    content["categories"][0]["name"] = TITLE
    out = tmp_path / "review"
    sheet = pupiltune.review_write(
        root, out=out, doctors={MODEL: save(tmp_path / "a.json", content)}, images=2
    )
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE).new_page()
        page.goto((sheet / "sheet.html").as_uri())
        assert page.locator(".found").all_inner_texts() == [TITLE] * 2
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 2
    save(sheet / "ratings.csv", (sheet / "ratings.csv").read_text().replace(",,,,", ",1,1,1,"))
    pupiltune.review_read(out)
    with (out / "tables/scores.csv").open() as table:
        assert [row["reader"] for row in csv.DictReader(table)] == [f"'{MODEL}"]


def test_a_run_shows_the_boxes_that_it_predicts_and_never_on_its_training_images(
    lesions, tmp_path, monkeypatch
):
    trained(tiny_job(lesions, run := tmp_path / "run", TINY_FOR["detection"]))
    pupiltune.predict(run, lesions / "test/images", out=tmp_path / "found", coco=True)
    file = tmp_path / "found/results.json"
    # So short a run is confident of nothing.
    confidences = sorted(shape["score"] for shape in json.loads(file.read_text()))
    gap = int(np.diff(confidences[-60:-20]).argmax()) - 60
    monkeypatch.setattr(readers, "CONFIDENT", np.mean(confidences[gap : gap + 2]))
    sheet = pupiltune.review_write(lesions, out=tmp_path / "review", models={"run": run, "file": file})
    shown = dict(re.findall(r'id="(.*?)".*?"found">(.*?)<', (sheet / "sheet.html").read_text(), re.DOTALL))
    found = {(entry["reader"], entry["image"]): shown[code] for code, entry in items_of(sheet.parent).items()}
    assert all(names == found["file", image] for (_, image), names in found.items())
    assert set(found.values()) != {"no boxes"}
    with pytest.raises(InputError, match="trained or validated on"):
        pupiltune.review_write(lesions / "val", out=tmp_path / "other", models={"run": run})
