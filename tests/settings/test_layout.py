import pytest

from pupiltune import InputError
from pupiltune.execution.layout import Layout, Node, lay_out
from pupiltune_spaces.config import TrainSettings


@pytest.mark.parametrize(
    ("train", "nodes", "expected"),
    [
        ({}, [Node(2, 0)], Layout(gpus=0, threads=2, slots=1)),
        ({"threads": 1}, [Node(2, 0)], Layout(gpus=0, threads=1, slots=2)),
        ({"workers": 2}, [Node(2, 0)], Layout(gpus=0, threads=1, slots=1)),
        ({}, [Node(64, 0)], Layout(gpus=0, threads=8, slots=8)),
        ({}, [Node(4, 0), Node(16, 2)], Layout(gpus=1, threads=4, slots=2)),
        ({"gpus": 0.25}, [Node(16, 2)], Layout(gpus=0.25, threads=2, slots=8)),
        ({"gpus": 0.4}, [Node(16, 2)], Layout(gpus=0.4, threads=4, slots=4)),
        ({"workers": 3}, [Node(8, 2), Node(8, 2)], Layout(gpus=1, threads=4, slots=1)),
        ({"device": "cpu"}, [Node(16, 2)], Layout(gpus=0, threads=8, slots=2)),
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
