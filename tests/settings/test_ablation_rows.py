import pytest

from pupiltune import InputError
from pupiltune.inputs import load_study
from pupiltune_spaces.ablation_rows import RowMaker


def rows_of(folder, name, values=None, preset="cataract-paper", tuned=(), pool=40_000):
    study = load_study(preset, folder, values or {})
    bases = [study.base, *map(study.changed, tuned)]
    maker = RowMaker(study.ablation, bases, lambda config: min(pool, config.data.unlabeled or pool))
    return maker.rows(name, study.ablation.all_tables()[name])


def test_a_grid_tests_each_row_against_its_own_baseline(tmp_path):
    rows = rows_of(tmp_path, "labels")
    assert [(row.label, row.reference, row.published) for row in rows[-4:]] == [
        ("900 labelled, supervised", None, 0.85),
        ("900 labelled, mean-teacher", "900 labelled, supervised", 0.89),
        ("all labelled, supervised", None, 0.86),
        ("all labelled, mean-teacher", "all labelled, supervised", 0.90),
    ]


@pytest.mark.parametrize("table", ["lambda", "unlabeled"])
def test_a_reference_outside_the_table_joins_it_once(tmp_path, table):
    rows = rows_of(tmp_path, table)
    assert [row.reference for row in rows] == ["supervised"] * 4 + [None]
    assert rows[-1].label == "supervised"


def test_named_levels_set_several_keys(tmp_path):
    rows = {row.label: row for row in rows_of(tmp_path, "baselines")}
    swin = rows["Swin-Unet"].config
    assert (swin.model.arch, swin.data.size, swin.optimizer.lr, swin.data.labeled) == (
        "swin-unet",
        224,
        0.001,
        None,
    )
    assert {row.reference for row in rows.values()} == {None, "Mean Teacher U-Net"}


def test_named_levels_keep_their_names_in_a_factor_named_as_a_key(tmp_path):
    levels = {"small": {"model": {"encoder": "resnet18"}}, "large": {"model": {"encoder": "resnet50"}}}
    rows = rows_of(tmp_path, "own", {"ablation.tables.own": {"factors": {"model": levels}}})
    assert [row.label for row in rows[:2]] == ["small", "large"]


def test_scale_shrinks_the_counts(tmp_path):
    rows = rows_of(tmp_path, "unlabeled", {"ablation.scale": 0.01})[:4]
    assert [(row.config.data.labeled, row.config.data.unlabeled) for row in rows] == [
        (1, 50),
        (1, 100),
        (1, 200),
        (1, 400),
    ]
    assert rows[0].label == "50 unlabelled"


def test_each_method_starts_from_its_own_base(tmp_path):
    rows = rows_of(tmp_path, "lambda", tuned=[{"method.name": "supervised", "optimizer.lr": 0.3}])
    assert [row.config.optimizer.lr for row in rows] == [0.01] * 4 + [0.3]


def test_a_misspelt_factor_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"Did you mean method\.lambda"):
        rows_of(tmp_path, "method.lamda", {"ablation.factors.method.lamda": [1, 2]})


def test_a_count_beyond_the_pool_is_shown_as_what_it_is(tmp_path):
    rows = rows_of(tmp_path, "unlabeled", pool=12_000)[:-1]
    assert [(row.label, row.published, row.capped) for row in rows] == [
        ("5000 unlabelled", 0.63, False),
        ("10000 unlabelled", 0.67, False),
        ("12000 unlabelled", None, True),
    ]


def test_a_factor_shows_only_where_it_has_an_effect(tmp_path):
    factors = {"method.noise.type": ["none", "gaussian"], "method.noise.sigma": [2, 30]}
    rows = rows_of(tmp_path, "grid", {"ablation.tables.grid": {"factors": factors}})
    assert [row.label for row in rows] == [
        "noise.type=none",
        "noise.type=gaussian, noise.sigma=2",
        "noise.type=gaussian, noise.sigma=30",
        "supervised",
    ]
    with pytest.raises(InputError, match="has no effect"):
        rows_of(tmp_path, "method.noise.kernel", {"ablation.factors.method.noise.kernel": [3, 7]})


def test_an_external_set_that_no_table_names_gets_the_first_table(tmp_path):
    tables = load_study("ablation", tmp_path, ["ablation.external.clinic.path=x"]).ablation.all_tables()
    assert (tables["clinic"].test, tables["clinic"].factors) == ("clinic", tables["method.name"].factors)
