import csv
import io
import subprocess
import sys

import pyarrow.parquet as pq
import pytest
from rich.console import Console

from pupiltune_analysis.scores import by_image, headline, read_scores, score_table, write_scores
from pupiltune_analysis.terminal import print_scores
from pupiltune_spaces.errors import InputError

NAMES = [
    "007",
    "=1+1",
    "'=1+1",
    "'plain",
    "-x",
    "@a",
    " lead",
    "trail ",
    "NA",
    'a,"b";c',
    "<script>",
    "a_b&c",
    "瞳",
    "a\nb",
]


def row(image, name, tp, fp, fn, **others):
    dice = 2 * tp / (2 * tp + fp + fn) if tp + fn else None
    scores = {"dice": dice, "iou": dice and dice / (2 - dice), "hd95": None if dice is None else 2.5}
    counts = {"class": name, "tp": tp, "fp": fp, "fn": fn}
    return (
        {"split": "test", "seed": 0, "group": "p1", "volume": "v1", "image": image} | counts | scores | others
    )


SCORES = score_table(
    [
        row("one", "iris", 10, 0, 0),
        row("one", "lens", 5, 5, 5),
        row("two", "iris", 0, 0, 30),
        row("two", "lens", 0, 20, 0),
        row("empty", "iris", 0, 0, 0),
        row("empty", "lens", 0, 0, 0),
    ]
)


def test_macro_dice_averages_an_images_classes_first():
    assert by_image(SCORES) == {"one": 0.75, "two": 0}
    assert headline(SCORES) == 0.375


def test_a_volume_pools_its_pixels_with_false_ones_on_empty_slices():
    assert headline(SCORES, per_volume=True) == pytest.approx((20 / 50 + 10 / 40) / 2)


def test_undefined_dice_is_an_error():
    with pytest.raises(InputError, match="foreground"):
        headline(SCORES.slice(4))
    with pytest.raises(InputError, match=r"image one.*data\.volume"):
        headline(score_table([row("one", "iris", 1, 0, 0, volume=None)]), per_volume=True)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_files_round_trip_any_name(tmp_path, suffix):
    scores = score_table([row(name, name, 1, 2, 3, group=name) for name in NAMES] + SCORES.to_pylist())
    write_scores(scores, tmp_path / f"scores{suffix}")
    assert read_scores(tmp_path / f"scores{suffix}").equals(scores, check_metadata=True)


def test_no_csv_cell_is_a_formula(tmp_path):
    write_scores(score_table([row(name, name, 1, 2, 3) for name in NAMES]), tmp_path / "scores.csv")
    cells = [
        cell
        for line in csv.reader(io.StringIO((tmp_path / "scores.csv").read_text("utf-8")))
        for cell in line
    ]
    assert "'=1+1" in cells
    assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]


@pytest.fixture
def saved_again(tmp_path):
    def read(change):
        path = tmp_path / "scores.csv"
        write_scores(SCORES, path)
        changed = change(path.read_text("utf-8"))
        path.write_bytes(changed if isinstance(changed, bytes) else changed.encode())
        return read_scores(path)

    return read


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace(",", " , "),
        lambda text: "My scores,,\n\n" + text.replace("\n", ",,\n") + ",,,,\n\n",
        lambda text: text.replace("dice", "Dice").replace("format_version", "Format Version"),
        lambda text: text.replace(",1\n", ",1.0\n"),
    ],
)
def test_a_spreadsheets_csv_reads_the_same(saved_again, change):
    assert saved_again(change).equals(SCORES)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.encode("utf-16"), "UTF-8"),
        (lambda text: text.replace("0.5,", "50%,"), "line 3: dice is '50%'"),
        (lambda text: text.replace("0.5,", "50,"), "image one has dice 50.0"),
        (lambda text: text.replace(",30,", ",1.030,"), "line 4: fn is '1.030'"),
        (lambda text: text.replace("0.5,", ","), "image one has no dice"),
        (lambda text: text.replace("hd95", "distance"), "lacks the column hd95"),
        (lambda text: text[:-12], "line 7 has"),
        (lambda text: text.replace(",1\n", ",2\n"), "format 2"),
        (lambda text: "", "lacks the column"),
    ],
)
def test_a_damaged_csv_names_the_cause(saved_again, change, message):
    with pytest.raises(InputError, match=f"scores.csv.*{message}"):
        saved_again(change)


def test_other_files_are_refused(tmp_path):
    pq.write_table(SCORES.replace_schema_metadata({"format_version": "2"}), tmp_path / "new.parquet")
    (tmp_path / "text.parquet").write_text("not Parquet")
    expected = {
        "new.parquet": "Upgrade",
        "text.parquet": "as Parquet",
        "gone.csv": "no score file",
        "a.xlsx": "must end",
    }
    for name, message in expected.items():
        with pytest.raises(InputError, match=message):
            read_scores(tmp_path / name)


def test_the_terminal_shows_each_split_and_takes_no_name_as_markup():
    console = Console(file=io.StringIO(), width=120)
    print_scores(
        score_table([*SCORES.to_pylist(), row("x", "[/bold]:eye:", 1, 0, 0, split="val")]), console=console
    )
    lines = [" ".join(line.split()) for line in console.file.getvalue().splitlines()]
    assert "Macro 0.375 0.333 2.5 1 of 3 1" in lines
    assert "[/bold]:eye: 1.000 1.000 2.5 0 of 1 0" in lines


def test_scoring_loads_nothing_that_only_reports_need():
    code = "import sys, pupiltune_analysis.segmentation, pupiltune_analysis.terminal; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"matplotlib", "jinja2", "scipy.stats", "torch"} & set(loaded)
