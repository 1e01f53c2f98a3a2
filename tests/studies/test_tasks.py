"""Detection and classification through the same commands as segmentation."""

import pyarrow.compute as pc
import pytest
from safetensors.torch import load_file

import pupiltune
from pupiltune.study_folder import StudyFolder
from pupiltune_trainables.data.dataset import open_dataset
from pupiltune_trainables.data.generated_lesions import write_lesions, write_scans
from pupiltune_trainables.job import Job
from pupiltune_trainables.run_folder import RunFolder
from tiny import TINY, TINY_FOR, same_weights, trained

SHORT = {"train.steps": 4, "train.validations": 2, "study.seeds": 1}
DETECTION = TINY | TINY_FOR["detection"] | SHORT
pytestmark = pytest.mark.usefixtures("ray_cluster")


@pytest.mark.slow
def test_the_slit_lamp_study_fills_its_tables(tmp_path):
    write_lesions(tmp_path / "data", images={"": 90, "unlabeled": 10})
    result = pupiltune.ablate(
        "slit-lamp-paper", data=tmp_path / "data", out=tmp_path / "out", overrides=DETECTION
    )
    trials = result.trials.to_pylist()
    assert {trial["status"] for trial in trials} == {"complete"}
    # Each table's supervised row is also the teacher whose AP the fusion reads.
    assert [trial["stage"] for trial in trials].count("auxiliary") == 2
    assert len(trials) == 2 * 6
    for table in ("one-unknown", "three-unknown"):
        text = (tmp_path / "out" / "tables" / f"{table}.md").read_text(encoding="utf-8")
        assert all(word in text for word in ("mAP", "with both"))
    again = pupiltune.ablate(
        "slit-lamp-paper", data=tmp_path / "data", out=tmp_path / "out", overrides=DETECTION
    )
    assert again.trials == result.trials


def test_a_search_with_fusion_shares_its_auxiliary_runs_and_can_be_repeated(lesions, tmp_path):
    values = DETECTION | {
        "data.unknown": ["ocular trauma"],
        "method.fusion": True,
        "search.trials": 2,
        "search.top": 1,
    }
    values |= {
        "optimizer.lr": 1e-3,
        "optimizer.encoder_lr_scale": 1,
        "search.space.method.gamma": {"low": 1, "high": 2},
    }
    found = pupiltune.search("lesion-detection", data=lesions, out=tmp_path / "search", overrides=values)
    auxiliary = found.trials.filter(pc.field("stage") == "auxiliary")
    assert sorted(auxiliary["seed"].to_pylist()) == [0, 0, 1, 1]
    assert "val_map" in found.trials.column_names
    chosen = StudyFolder(tmp_path / "search").record().tables[0].rows[0]
    first = StudyFolder(tmp_path / "search").run(chosen.runs[0])
    again = Job(config := first.config(), open_dataset(config.data), RunFolder(tmp_path / "again"))
    weights = [trained(job) for job in [*again.earlier().values(), again]]
    assert same_weights(weights[-1], load_file(first.weights_file))
    assert pupiltune.status(tmp_path / "search").state == "finished"


@pytest.mark.slow
def test_the_angle_closure_study_fills_its_tables(scans, tmp_path):
    write_scans(tmp_path / "other", patients={"test": 6}, seed=5)
    small = {
        "model.encoder": "test_resnet",
        "method.name": "supervised",
        "model.arch": "classifier",
        "model.options": {},
    }
    values = SHORT | {
        key: TINY[key] for key in ("data.size", "train.batch_size", "train.threads", "model.pretrained")
    }
    values |= {
        "model.options": {"width": 4},
        "method.generator_width": 4,
        "ablation.scale": 0.02,
        "ablation.tables.labels.factors.data.labeled": [100, 400],
        "ablation.tables.labels.published": [],
        "ablation.tables.labels.factors.model": {"GAN": {"method.name": "gan"}, "Inception V3": small},
        "ablation.tables.baselines": None,
        "ablation.tables.first.factors.model": {
            "GAN": {"data.labeled": 400},
            "Inception V3, all labels": small,
        },
        "ablation.external.first.path": str(tmp_path / "other"),
    }
    result = pupiltune.ablate("angle-closure-paper", data=scans, out=tmp_path / "out", overrides=values)
    assert set(result.scores["split"].to_pylist()) == {"val", "test", "first"}
    for run in result.runs:
        assert len(result.scores.filter(pc.field("run") == run)["threshold"].unique()) == 1
    assert "AUC" in (tmp_path / "out" / "tables" / "first.md").read_text(encoding="utf-8")
    assert "t-SNE" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_a_classification_search_chooses_among_methods(scans, tmp_path):
    values = TINY | TINY_FOR["classification"] | SHORT | {"search.trials": 2, "search.top": 1}
    found = pupiltune.search("classification", data=scans, out=tmp_path, overrides=values)
    assert {"weak-to-strong", "mean-teacher"} <= set(found.trials["method.name"].to_pylist())
    tested = found.scores.filter(
        (pc.field("split") == "test") & (pc.field("run") == StudyFolder(tmp_path).record().winner)
    )
    again = pupiltune.evaluate(tmp_path, overrides={"train.threads": 1})
    assert again.to_pylist() == tested.drop_columns("run").to_pylist()
