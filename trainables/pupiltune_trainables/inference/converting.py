"""From torch to ONNX."""

import importlib.util
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn

OPSET = 18


def lacks(*modules: str) -> bool:
    return not all(map(importlib.util.find_spec, modules))


@contextmanager
def quietly() -> Iterator[None]:
    """The converters advise their own developers at length."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)


def as_onnx(network: nn.Module, shape: tuple[int, ...]) -> Any:
    """A graph from `images` of this shape to `found`."""
    with quietly():
        program = torch.onnx.export(
            network.eval(),
            (torch.zeros(shape),),
            input_names=["images"],
            output_names=["found"],
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    converted = program.model_proto
    graph = converted.graph
    for part in [graph, *graph.node, *graph.value_info, *graph.input, *graph.output, *graph.initializer]:
        del part.metadata_props[:]  # stack traces, with the paths of this machine
    return converted
