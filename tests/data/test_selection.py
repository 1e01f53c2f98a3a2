"""Which frames a run uses."""

import numpy as np
import pytest

from data.samples import add, mask, opened, picture, plain, save, settings, unsplit
from pupiltune_spaces.errors import InputError
from pupiltune_trainables.data.selection import select_frames


def select(root, seed=0, **keys):
    return select_frames(opened(root, **keys), settings(root, **keys), seed)


def groups(dataset, rows):
    return set(dataset.frames["group"].take(rows).to_pylist())


@pytest.fixture
def rare(root):
    """Twenty training frames, of which only one shows the pupil."""
    for number in range(20):
        name = f"patient{number // 2:03}_{number}"
        add(root / "train", name, mask(name) if number == 13 else np.minimum(mask(name), 1))
    add(root / "val", "patient050_1")
    save(root / "train/images/patient099_1.png", picture("unlabelled"))
    return root


def test_counts_are_nested_cover_every_class_and_follow_the_seed(rare):
    dataset, drawn = opened(rare), set()
    for seed in range(5):
        small, large = (select_frames(dataset, settings(rare, labeled=count), seed) for count in (3, 9))
        assert (len(small.labeled), len(large.labeled)) == (3, 9)
        assert set(small.labeled) < set(large.labeled)
        assert set(np.unique(dataset.masks(small.labeled))) == {0, 1, 2}
        assert sorted([*small.labeled, *small.unlabeled, *small.val]) == list(range(22))
        assert groups(dataset, small.val) == {"patient050"} and not len(small.test)
        np.testing.assert_array_equal(small.labeled, select(rare, seed, labeled=3, unlabeled=1).labeled)
        drawn.add(tuple(small.labeled))
    assert len(drawn) == 5


def test_the_pool_is_capped_and_nested(rare):
    pools = [set(select(rare, labeled=2, unlabeled=cap).unlabeled) for cap in (0, 4, 11, 500)]
    assert [len(pool) for pool in pools] == [0, 4, 11, 19]
    assert pools[1] < pools[2] < pools[3]


def test_groups_by_name_or_number(rare):
    chosen = select(rare, labeled=["patient001", "003", 8])
    assert groups(opened(rare), chosen.labeled) == {"patient001", "patient003", "patient008"}
    assert len(chosen.labeled) == 6


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"labeled": 21}, "more than the 20"),
        ({"labeled": ["patent003"]}, "Did you mean patient003"),
        ({"labeled": [50]}, "held out"),
        ({"folds": 12}, "11 groups"),
    ],
)
def test_impossible_requests(rare, keys, cause):
    with pytest.raises(InputError, match=cause):
        select(rare, **keys)


def test_a_test_only_folder_can_be_scored_but_not_trained_on(root):
    add(root / "test", "a")
    assert opened(root).scored_rows().tolist() == [0]
    with pytest.raises(InputError, match="no labelled training frames"):
        select(root)


def test_a_users_own_test_split_is_what_is_scored(root):
    dataset = opened(plain(root))
    assert groups(dataset, dataset.scored_rows()) == {"case4"}


def test_folds_test_each_group_once_and_keep_it_from_the_pool(root):
    unsplit(root, 7)
    add(root, "case100_0", image=picture("case002_0"))
    for case in (*range(7), 55):
        save(root / f"unlabeled/case{case}_9.png", picture(f"pool {case}"))
    dataset, tested = opened(root), []
    for fold in range(3):
        chosen = select(root, folds=3, fold=fold)
        train, val, test = (groups(dataset, rows) for rows in (chosen.labeled, chosen.val, chosen.test))
        assert val and len(train | val | test) == len(train) + len(val) + len(test) == 8
        assert groups(dataset, chosen.unlabeled) == train - {"case100"} | {"case55"}
        assert all(("case100" in part) == ("case002" in part) for part in (train, val, test))
        np.testing.assert_array_equal(chosen.val, select(root, seed=5, folds=3, fold=fold).val)
        tested += test
    assert sorted(tested) == sorted(groups(dataset, dataset.scored_rows()))


def test_source_weights(root, tmp_path):
    add(tmp_path / "clinic", "op7_1")
    assert select(plain(root)).labeled_weights is None
    chosen = select(root, sources=[{"path": tmp_path / "clinic", "weight": 4}])
    np.testing.assert_allclose(chosen.labeled_weights, [1 / 8] * 4 + [1 / 2])
    assert chosen.unlabeled_weights is None


def test_a_quoted_count_is_not_taken_for_a_group(root):
    with pytest.raises(ValueError, match="may be a count or a group"):
        settings(root, labeled="3")
