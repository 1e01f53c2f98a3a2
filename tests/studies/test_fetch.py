import pupiltune
from tiny import TINY, cli


def test_fetched_weights_are_enough_for_a_machine_without_internet(videos, tmp_path, monkeypatch):
    monkeypatch.setenv("PUPILTUNE_CACHE", str(tmp_path / "cache"))
    values = TINY | {"model.encoder": "resnet18", "model.pretrained": True, "train.steps": 1}
    assert pupiltune.fetch("supervised", data=videos, overrides=values) == tmp_path / "cache"
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "no hub"))
    offline = cli("train", "supervised", "--data", videos, "--out", tmp_path / "out", values=values)
    assert offline.returncode == 0, offline.stderr
    assert "Packing" not in offline.stderr
