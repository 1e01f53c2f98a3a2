import pytest

import pupiltune
from pupiltune.inputs import load_study
from pupiltune_spaces.presets import preset_paths
from pupiltune_trainables.data.augment import Pipeline


def load(folder, source="mean-teacher", *overrides):
    study = load_study(source, folder, overrides)
    list(study.search_extremes())
    return study


@pytest.mark.parametrize("name", preset_paths())
def test_a_printed_preset_is_a_valid_file(name, tmp_path):
    (tmp_path / "edited.yaml").write_text(pupiltune.presets(name), encoding="utf-8")
    assert load(tmp_path, tmp_path / "edited.yaml") == load(tmp_path, name)
    assert name in pupiltune.presets()


def test_a_written_config_reads_back_the_same(tmp_path):
    config = load(
        tmp_path, "mean-teacher", "data.labeled=[038, 050, 1e3x]", "data.classes=[bg, no, '1e3']"
    ).base
    config.write(tmp_path / "best.yaml")
    assert load_study(tmp_path / "best.yaml", None, ()).base == config
    assert (config.data.labeled, config.data.classes) == (["038", "050", "1e3x"], ["bg", "no", "1e3"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(tmp_path, encoding):
    text = "# λ\r\ndata:\r\n  path: clinic\\frames\r\noptimizer:\r\n  lr: 1e-4\r\ntrain.steps: 30\r\n"
    (tmp_path / "study.yaml").write_bytes(text.encode(encoding))
    study = load_study(tmp_path / "study.yaml", None, ())
    assert (study.optimizer.lr, study.train.steps, study.data.path) == (1e-4, 30, tmp_path / "clinic/frames")


def test_overrides_beat_the_file_which_beats_dataset_yaml(tmp_path):
    (tmp_path / "dataset.yaml").write_text("size: 64\nlabeled: 5\nunlabeled: 7\n")
    (tmp_path / "study.yaml").write_text("data: {size: 96, labeled: 6}\n")
    data = load(tmp_path, tmp_path / "study.yaml", "data.size=128").data
    assert (data.size, data.labeled, data.unlabeled) == (128, 6, 7)


def test_setting_a_searched_key_pins_it(tmp_path):
    search = load(tmp_path, "mean-teacher", "train.batch_size=8", "optimizer.name=sgd").search
    assert not {"train.batch_size", "optimizer.name"} & set(search.space)
    assert search.first == []
    assert load(tmp_path, "mean-teacher", "optimizer.name=adamw").search.first == [{"optimizer.lr": 1e-3}]


def test_a_range_can_be_set_changed_or_dropped(tmp_path):
    changes = [
        "search.space.method.lambda.high=2",
        "search.space.train.steps=[10, 20]",
        "search.space.method.alpha=null",
    ]
    space = load(tmp_path, "mean-teacher", *changes).search.space
    assert [space[key][0].extremes for key in ("method.lambda", "train.steps")] == [[0.01, 2], [10, 20]]
    assert "method.alpha" not in space


def test_another_method_leaves_the_old_ones_keys_behind(tmp_path):
    study = load(tmp_path, "mean-teacher", "method.name=supervised")
    assert study.method.model_dump() == {"name": "supervised"}
    assert study.search.space == load(tmp_path, "supervised").search.space


def test_a_saved_albumentations_pipeline_is_copied_in(tmp_path):
    import albumentations  # after pupiltune, which turns its update check off

    albumentations.save(albumentations.Compose([albumentations.Blur(p=0.25)]), tmp_path / "augment.json")
    (tmp_path / "study.yaml").write_text("augment: {albumentations: augment.json}\n")
    (saved,) = load(tmp_path, tmp_path / "study.yaml").augment.albumentations
    assert saved["transforms"][0]["p"] == 0.25
    Pipeline([saved])


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.step=3", "train.step is not a key. Did you mean train.steps?"),
        ("trian.steps=3", "trian is not a key. Did you mean train?"),
        ("method.lamda=3", "Did you mean method.lambda?"),
        ("method.noise.sigm=3", "Did you mean method.noise.sigma?"),
        ("method.name=mean_teacher", "Did you mean mean-teacher?"),
        ("method.alpha=1.5", "method.alpha is 1.5: it must be less than 1"),
        ("method.noise.kernel=4", "must be odd"),
        ("optimizer.lr=0,01", "optimizer.lr is '0,01'"),
        ("train.steps", "Write key=value"),
        ("search.space.optimizer.lr={low: 1, high: 0.1}", "low is 1 and high is 0.1"),
        ("search.space.optimizer.lr={low: 0, high: 1, log: true}", "must start above 0"),
        ("search.space.method.alpha={low: 0.9, high: 2}", "method.alpha is 2"),
        ("search.space.optimizer.rl=[1]", "optimizer.rl is not a key"),
        ("search.space.train.seed=[1, 2]", "study.seeds"),
        ("search.baseline=superwised", "Did you mean supervised?"),
        ("search.space.data.split_seed=[0, 1]", "must share their validation and test"),
        ("search.space.method.lamda=null", "Did you mean method.lambda?"),
        ("search.space.optimizer.lr.high=0.05", "Set all of it"),
        ("search.trials=null", "needs a budget"),
    ],
)
def test_a_mistake_is_named(tmp_path, override, message):
    with pytest.raises(pupiltune.InputError) as error:
        load(tmp_path, "mean-teacher", override)
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train: {steps: 1}\ntrain: {seed: 2}\n", "line 2.*given twice"),
        ("train:\n\tsteps: 1\n", "line 2"),
        ("- 1\n", "key: value"),
    ],
)
def test_a_broken_file_is_named(tmp_path, text, message):
    (tmp_path / "study.yaml").write_text(text)
    with pytest.raises(pupiltune.InputError, match=f"study.yaml.*{message}"):
        load(tmp_path, tmp_path / "study.yaml")


def test_null_overrides_dataset_yaml(tmp_path):
    (tmp_path / "dataset.yaml").write_text("labeled: 5\n")
    assert load(tmp_path, "mean-teacher", "data.labeled=null").data.labeled is None


def test_a_config_on_other_data_reads_it_by_that_datas_own_classes(tmp_path):
    for name, classes in (("a", "[background, iris, pupil]"), ("b", "[background, pupil, iris]")):
        (tmp_path / name).mkdir()
        (tmp_path / name / "dataset.yaml").write_text(f"classes: {classes}\nsize: {ord(name)}\n")
    load(tmp_path / "a").base.write(tmp_path / "best.yaml")
    data = load(tmp_path / "b", tmp_path / "best.yaml").data
    assert (data.classes, data.size) == (["background", "pupil", "iris"], ord("a"))


def test_sources_count_from_the_file_and_keep_their_own_dataset_yaml(tmp_path):
    (tmp_path / "clinic").mkdir()
    (tmp_path / "clinic/dataset.yaml").write_text("classes: [background, pupil]\n")
    (tmp_path / "study.yaml").write_text("data: {sources: [clinic]}\n")
    (source,) = load(None, tmp_path / "study.yaml").data.sources
    assert (source.path, source.classes) == (tmp_path / "clinic", ["background", "pupil"])


@pytest.mark.parametrize(
    ("source", "overrides", "message"),
    [
        ("lesion-detection", ["model.arch=unet"], "no network for detection. Set it to fcos"),
        ("supervised", ["model.arch=fcos"], "no network for segmentation"),
        ("lesion-detection", ["method.name=gan"], "gan is no method for detection"),
        ("lesion-detection", ["method.fusion=true"], "Name them in data.unknown"),
        ("lesion-detection", ["scoring.flips=true"], "cannot average boxes"),
        ("gan", ["model.arch=classifier"], "Set it to discriminator"),
    ],
)
def test_settings_that_do_not_suit_the_task_are_refused(tmp_path, source, overrides, message):
    with pytest.raises(pupiltune.InputError, match=message):
        load(tmp_path, source, *overrides)


def test_a_folders_own_task_decides_the_network_and_the_methods_keys(tmp_path):
    (tmp_path / "dataset.yaml").write_text("task: detection")
    (tmp_path / "study.yaml").write_text("method: {embed: true}")
    study = load(tmp_path, tmp_path / "study.yaml", "method.name=mean-teacher")
    assert (study.model.arch, study.method.embed) == ("fcos", True)


def test_a_preset_of_another_task_names_the_right_one(tmp_path):
    (tmp_path / "dataset.yaml").write_text("task: detection")
    with pytest.raises(pupiltune.InputError, match=r"method.noise for segmentation.*preset lesion-detection"):
        load(tmp_path, "mean-teacher")
