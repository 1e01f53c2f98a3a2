"""The cache: reused, renewed, shared and never trusted when half written."""

import os
import pickle
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest

from data.samples import (
    ALL,
    CLASSES,
    add,
    assert_is_the_sample,
    image_of,
    mask,
    opened,
    picture,
    plain,
    refusal,
    save,
    unsplit,
)
from pupiltune_spaces.errors import InputError
from pupiltune_trainables.data import dataset as dataset_module
from pupiltune_trainables.data.decoding import Decoder

OPEN = """
import os, signal, sys
from pupiltune_spaces.data import DataSettings
from pupiltune_trainables.data import dataset, decoding
still = decoding.Decoder.still
def dying(self, item):
    return os.kill(os.getpid(), signal.SIGKILL) if item.stem == sys.argv[2] else still(self, item)
decoding.Decoder.still = dying
print(dataset.open_dataset(DataSettings(path=sys.argv[1], size=(48, 64))).digest)
"""


@pytest.fixture
def decoded(monkeypatch):
    """The stems of the images that are decoded from here on."""
    stems, still = [], Decoder.still
    monkeypatch.setattr(Decoder, "still", lambda self, item: stems.append(item.stem) or still(self, item))
    return stems


def listing(folder):
    return {path: path.stat().st_mtime_ns for path in [folder, *folder.rglob("*")]}


def test_nothing_is_decoded_twice_or_written_among_the_data(root, decoded):
    before = listing(plain(root))
    for keys in (
        {},
        {"labeled": 2, "unlabeled": 1},
        {"folds": 2, "fold": 1},
        {"classes": CLASSES},
        {"resplit": True},
    ):
        opened(root, **keys)
    assert len(decoded) == len(ALL)
    assert listing(root) == before


def test_a_changed_file_is_noticed_even_with_its_old_size_and_time(root):
    add(root, "a")
    (root / "labels/a.png").unlink()
    label = save(root / "labels/a.bmp", mask("a"))
    before, status = opened(root), label.stat()
    save(label, mask("b"))
    os.utime(label, ns=(status.st_atime_ns, status.st_mtime_ns))
    after = opened(root)
    np.testing.assert_array_equal(after.label(0), mask("b"))
    np.testing.assert_array_equal(before.label(0), mask("a"))
    assert after.digest != before.digest


def test_the_digest_follows_content_and_meaning_but_not_the_path(root, tmp_path):
    digest = opened(plain(root)).digest
    assert opened(shutil.copytree(root, tmp_path / "moved", copy_function=shutil.copy)).digest == digest
    others = [
        opened(root, **keys).digest for keys in ({"classes": CLASSES}, {"ignore": 2}, {"group": "(.*)"})
    ]
    save(root / "val/images/case3_01.png", picture("another"))
    assert len({digest, *others, opened(root).digest}) == 5


def test_a_dataset_pickles_small_and_outlives_its_cache(root, cache):
    dataset = opened(plain(root), classes=CLASSES)
    assert_is_the_sample(dataset)
    pickled = pickle.dumps(dataset)
    assert len(pickled) < 2000
    shutil.rmtree(cache)
    assert_is_the_sample(pickle.loads(pickled))
    shutil.rmtree(cache)
    add(root / "train", "case1_03")
    with pytest.raises(InputError, match="has changed"):
        pickle.loads(pickled).images([0])


def test_a_shard_cut_short_is_packed_again(root, cache):
    opened(plain(root))
    for path in cache.rglob("*.pixels"):
        os.truncate(path, 100)
    assert_is_the_sample(opened(root, classes=CLASSES))


def test_packing_resumes_after_a_kill(root, decoded):
    save(plain(root) / "unlabeled/last.png", picture("last"))
    assert subprocess.run([sys.executable, "-c", OPEN, root, "last"]).returncode == -signal.SIGKILL
    dataset = opened(root)
    assert decoded == ["last"]
    for name in ("case1_01", "last"):
        np.testing.assert_array_equal(image_of(dataset, name), picture(name))


def test_two_processes_can_pack_at_once(root, decoded):
    command = [sys.executable, "-c", OPEN, unsplit(root, 40), ""]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    digests = {process.communicate()[0].strip() for process in processes}
    dataset = opened(root)
    assert digests == {dataset.digest} and not decoded
    names = dataset.frames["image"].to_pylist()
    np.testing.assert_array_equal(dataset.images(np.arange(80)), [picture(name) for name in names])


def test_a_mistake_does_not_wait_for_a_large_pool(root, decoded, monkeypatch):
    monkeypatch.setattr(dataset_module, "_LARGE_POOL", 1)
    save(plain(root) / "unlabeled/pool.png", picture("pool"))
    assert "value 2" in refusal(root, classes=CLASSES[:2])
    assert "pool" not in decoded
    assert len(opened(root)) == len(ALL) + 1
