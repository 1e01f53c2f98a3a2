"""Pictures arrive upright, in RGB and fitted to the input, with their labels in register."""

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from data.samples import HEIGHT, WIDTH, add, image_of, mask, opened, picture, refusal, save
from pupiltune_trainables.data.dataset import IGNORE

RGB = picture("a")
GREY = np.dstack([RGB[..., 0]] * 3)


@pytest.mark.parametrize("ending", [".png", ".tif"])
@pytest.mark.parametrize(
    ("saved", "expected"),
    [
        (RGB[..., 0], GREY),
        (np.dstack([RGB[..., ::-1], GREY[..., 0] | 255]), RGB),
        (RGB[..., 0] * np.uint16(257), GREY),
        (RGB[..., ::-1] * np.uint16(257), RGB),
        (np.rint(RGB[..., 0] / 255 * 4095).astype(np.uint16), GREY),
    ],
    ids=["grey", "rgba", "16-bit grey", "16-bit colour", "12 bits in 16"],
)
def test_kinds_of_pixels(root, ending, saved, expected):
    save(root / "images" / f"a{ending}", cv2.imencode(ending, saved)[1].tobytes())
    save(root / "labels" / "a.png", mask("a"))
    np.testing.assert_array_equal(image_of(opened(root), "a"), expected)


@pytest.mark.parametrize(("ending", "scale"), [(".jpg", 1), (".jpg", 12), (".png", 1), (".tif", 1)])
@pytest.mark.parametrize("orientation", [2, 3, 6, 7])
def test_exif_rotation(root, ending, scale, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = Image.fromarray(picture("a", HEIGHT * scale, WIDTH * scale))
    save(root / "images" / f"a{ending}", stored, exif=exif, **({"quality": 98} if ending == ".jpg" else {}))
    stored.info["exif"] = exif.tobytes()
    stored.getexif()[0x0112] = orientation
    upright = ImageOps.exif_transpose(stored)
    save(root / "labels" / "a.png", np.eye(upright.height, upright.width, dtype=np.uint8))
    dataset = opened(root, size=(upright.height // scale, upright.width // scale))
    assert np.abs(image_of(dataset, "a") - np.asarray(upright.reduce(scale), int)).mean() < 15
    assert dataset.label(0).shape == (upright.height, upright.width)


@pytest.mark.parametrize("size", [(10, 14), (37, 29), (100, 150)])
def test_resizing_agrees_with_pillow(root, size):
    add(
        root, "a", label=np.kron(mask("a"), np.ones((3, 3), np.uint8))[:-1, :-1], image=picture("a", 143, 191)
    )
    image, label = Image.open(root / "images/a.png"), Image.open(root / "labels/a.png")
    nearest = opened(root, size=size, resize="nearest")
    np.testing.assert_array_equal(nearest.masks([0])[0], label.resize(size[::-1], Image.Resampling.NEAREST))
    picked = np.asarray(image.resize(size[::-1], Image.Resampling.NEAREST))
    assert (image_of(nearest, "a") == picked).mean() > 0.9  # the two round ties differently
    averaged = cv2.resize(np.asarray(image), size[::-1], interpolation=cv2.INTER_AREA).astype(int)
    assert np.abs(image_of(opened(root, size=size), "a") - averaged).mean() < 2


def test_fine_stripes_are_averaged(root):
    stripes = np.zeros((480, 640, 3), np.uint8)
    stripes[:, ::2] = 200
    add(root, "a", np.eye(480, 640, dtype=np.uint8), stripes)
    assert np.abs(image_of(opened(root), "a").astype(int) - 100).max() <= 12


def test_crop_and_pad(root):
    add(root, "a")
    add(root, "tall", np.ones((80, 48), np.uint8), picture("tall", 80, 48))
    dataset = opened(root, size=56, fit="pad", crop={"left": 6, "right": 2, "top": 8})
    assert dataset.window(0) == (slice(8, 48), slice(0, 56))
    np.testing.assert_array_equal(dataset.label(0), mask("a")[8:, 6:-2])
    np.testing.assert_array_equal(image_of(dataset, "a"), np.pad(RGB[8:, 6:-2], [(8, 8), (0, 0), (0, 0)]))
    wide, tall = dataset.masks(np.arange(2))
    np.testing.assert_array_equal(wide, np.pad(mask("a")[8:, 6:-2], [(8, 8), (0, 0)], constant_values=IGNORE))
    assert (tall == 1).sum() == 56 * round(56 * 40 / 72) == tall.size - (tall == IGNORE).sum()
    assert "data.crop" in refusal(root, crop={"left": 40, "right": 24})
