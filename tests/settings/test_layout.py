import pytest

from pupiltune import InputError
from pupiltune.execution.capacity import grown
from pupiltune.execution.layout import Layout, Node, lay_out, this_machine
from pupiltune_spaces.config import TrainSettings


@pytest.mark.parametrize(
    ("train", "nodes", "expected"),
    [
        ({}, [Node(2, 0)], Layout(gpus=0, threads=2, slots=1)),
        ({"threads": 1}, [Node(2, 0)], Layout(gpus=0, threads=1, slots=2)),
        ({"workers": 2}, [Node(2, 0)], Layout(gpus=0, threads=1, slots=1, workers=2)),
        ({}, [Node(64, 0)], Layout(gpus=0, threads=8, slots=8)),
        ({}, [Node(4, 0), Node(16, 2)], Layout(gpus=1, threads=4, slots=2)),
        ({"gpus": 0.25}, [Node(16, 2)], Layout(gpus=0.25, threads=2, slots=8)),
        ({"gpus": 0.4}, [Node(16, 2)], Layout(gpus=0.4, threads=4, slots=4)),
        ({"workers": 3}, [Node(8, 2), Node(8, 2)], Layout(gpus=1, threads=4, slots=1, workers=3)),
        ({"device": "cpu"}, [Node(16, 2)], Layout(gpus=0, threads=8, slots=2)),
        ({"workers": 2}, [Node(0, 0), Node(4, 0)], Layout(gpus=0, threads=2, slots=1, workers=2)),
    ],
)
def test_runs_fill_the_hardware(train, nodes, expected):
    assert lay_out(TrainSettings(**train), nodes, "here") == expected


@pytest.mark.parametrize(
    ("train", "node", "message"),
    [
        ({"workers": 3}, Node(2, 0), "train.workers is 3, but here has 2 CPUs"),
        ({"workers": 3}, Node(16, 2), "2 GPUs"),
        ({"threads": 4}, Node(2, 0), "train.threads=4"),
        ({"device": "cuda"}, Node(2, 0), "no GPU"),
    ],
)
def test_what_cannot_fit_is_refused(train, node, message):
    with pytest.raises(InputError, match=message):
        lay_out(TrainSettings(**train), [node], "here")


def test_a_slurm_job_keeps_to_its_cpus(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "1")
    assert this_machine().cpus == 1


def test_an_autoscaling_cluster_counts_as_what_it_can_grow_to():
    kinds = {
        "head": {"resources": {"CPU": 0}, "max_workers": 0},
        "small": {"resources": {"CPU": 4, "GPU": 1}, "max_workers": 10},
        "large": {"resources": {"CPU": 48, "GPU": 4}, "max_workers": 2},
    }
    nodes = grown({"max_workers": 5, "available_node_types": kinds}, head=Node(0, 0), live=[Node(0, 0)])
    assert lay_out(TrainSettings(), nodes, "the cluster").slots == 2 * 4 + 3


def test_a_labs_machines_count_as_they_are_once_they_have_joined():
    lab, head = {"max_workers": 2, "available_node_types": {"any": {"resources": {}}}}, Node(16, 4)
    assert grown(lab, head, live=[head]) == [head] * 3
    assert grown(lab, head, live=[head, Node(4, 1), Node(4, 1)]) == [head, Node(4, 1), Node(4, 1)]
