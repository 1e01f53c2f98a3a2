"""`data check`, and refusals."""

import json
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from data.samples import (
    CLASSES,
    HEIGHT,
    WIDTH,
    add,
    add_supervisely,
    mask,
    opened,
    picture,
    plain,
    polygon,
    refusal,
    save,
    settings,
)
from pupiltune.checking import check_data
from pupiltune_spaces.errors import InputError
from pupiltune_trainables.data import limits


def test_json_holds_the_counts_and_nothing_else_is_printed(root, capsys):
    save(plain(root) / "train/images/case7_01.png", picture("unlabelled"))
    add(root / "test", "case4_01", np.minimum(mask("case4_01"), 1))
    returned = check_data(settings(root, classes=CLASSES), as_json=True)
    assert json.loads(capsys.readouterr().out) == returned
    assert returned["instances"] == {"background": 6, "iris": 6, "pupil": 5}
    train = returned["splits"]["train"]
    assert (train["labeled"], train["unlabeled"], train["groups"]) == (4, 1, 3)
    share = pytest.approx(9 * 6 / (HEIGHT * WIDTH))
    assert train["classes"]["pupil"] == {"frames": 4, "groups": 2, "presence": 1, "pixel_share": share}
    assert returned["warnings"] == ["Absent from the test labels: pupil."]


def test_tables_and_the_contact_sheet(root, tmp_path, capsys):
    add(root, "a", image=np.zeros((HEIGHT, WIDTH, 3), np.uint8))
    check_data(settings(root, classes=["background", "[/red]", ":eye:"]), sheet=tmp_path / "sheet.png")
    printed = capsys.readouterr().out
    assert printed.count("[/red]") == printed.count(":eye:") == 1 and str(tmp_path / "sheet.png") in printed
    tile = np.asarray(Image.open(tmp_path / "sheet.png"))[16 : 16 + 4 * HEIGHT : 4, : 4 * WIDTH : 4]
    np.testing.assert_array_equal(tile.any(2), mask("a") > 0)
    with pytest.raises(InputError, match="among the data"):
        check_data(settings(root), sheet=root / "sheet.png")


def test_every_problem_is_listed_at_once(root):
    plain(root)
    for number in range(50):
        save(root / f"train/labels/orphan{number}.png", mask("a"))
    add(root / "train", "case1_small", mask("a")[:9])
    add(root / "train", "case1_stray", mask("a") * 4)
    add(root / "test", "case2_leak")
    broken = save(root / "train/images/case1_broken.jpg", picture("a"))
    broken.write_bytes(broken.read_bytes()[:-300])
    message = refusal(root, classes=CLASSES)
    for part in ("orphan0.png", "47 more", "64×9", "value 8", "group case2", "case1_broken.jpg"):
        assert part in message
    assert len(message.splitlines()) < 20


def test_unread_files_are_told(root):
    save(plain(root) / "previews/a.png", picture("a"))
    save(root / "train/images/b.dcm", b"")
    notes = " ".join(opened(root).notes)
    assert "previews/a.png" in notes and "b.dcm" in notes


def test_folders_without_data(root):
    assert "not a folder" in refusal(root / "absent")
    assert "must hold images" in refusal(root)
    save(root / "a.png", picture("a"))
    assert "need labels" in refusal(root)


@pytest.mark.parametrize("side", [9_000, 100_000])
def test_too_many_pixels(root, side):
    content = bytearray(save(plain(root) / "train/images/huge.png", picture("a")).read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    save(root / "train/images/huge.png", bytes(content))
    assert "at most 80,000,000 pixels" in refusal(root)


def test_too_large_deep_or_long(root):
    with (plain(root) / "train/images/huge.png").open("wb") as file:
        file.truncate(limits.FILE_BYTES + 1)
    save(root / "deep.json", "[" * 100_000)
    (root / "/".join("d" * 40)).mkdir(parents=True)
    (root / "train/loop").symlink_to(root)
    add_supervisely(root / "train", "far", [polygon("iris", [[0, 0], [1e12, 0], [5, 5]])])
    message = refusal(root)
    for part in ("1 GiB", "deep.json is nested", "at most 32 deep", "an outline must be finite"):
        assert part in message
