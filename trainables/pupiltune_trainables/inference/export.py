"""A model as one ONNX file: a uint8 frame of any size goes in, and the prediction comes out."""

import json
from importlib.metadata import version
from typing import Any

import cv2
import numpy as np

from pupiltune_spaces.data import Crop
from pupiltune_spaces.errors import InputError, TrainingError
from pupiltune_trainables.inference.converting import OPSET, as_onnx
from pupiltune_trainables.inference.model import Model

NEEDS = ("onnxruntime", "onnxscript")
INPUT = "uint8[height, width, 3] frame"
_CHECKED_SCALES = [(1, 1), (3, 4), (2.3, 1.7)]

# `data.fitting` again, in ONNX's terms. Every export is checked against the original.
_FITTING = """
    frame_size = Shape<end = 2>(frame)
    kept_end = Sub(frame_size, cut_after)
    cropped = Slice(frame, cut_before, kept_end)
    planes = Transpose<perm = [2, 0, 1]>(cropped)
    floats = Cast<to = 1>(planes)
    whole_picture = Unsqueeze(floats, first_axis)
    {parts}
    kept = Shape<start = 2>(picture)
    {size}
    margin = Sub(input_size, size)
    window_start = Div(margin, two)
    window_end = Add(window_start, size)
    {resized}
    rest = Sub(input_size, window_end)
    padding = Concat<axis = 0>(window_start, rest)
    images = Pad(resized, padding, , plane_axes)
"""
_HALVES = """
    whole_width = Shape<start = 3>(whole_picture)
    even_width = Add(whole_width, one)
    half_width = Div(even_width, two)
    left = Slice(whole_picture, first_axis, half_width, three)
    mirrored = Slice(whole_picture, minus_one, far_left, three, minus_one)
    right = Slice(mirrored, first_axis, half_width, three)
    picture = Concat<axis = 0>(left, right)
"""
_SIZE = {
    "stretch": "size = Identity(input_size)",
    "pad": """
        have = Cast<to = 11>(kept)
        want = Cast<to = 11>(input_size)
        scales = Div(want, have)
        scale = ReduceMin(scales)
        scaled = Mul(have, scale)
        rounded = Round(scaled)
        whole = Cast<to = 7>(rounded)
        size = Max(whole, one)
    """,
}
_RESIZED = {
    "nearest": """
        resized_shape = Concat<axis = 0>(parts, three, size)
        resized = Resize<mode = "nearest", nearest_mode = "round_prefer_ceil">(picture, , , resized_shape)
    """,
    "area": """
        ratios = Div(kept, size)
        ratio = ReduceMax(ratios)
        fits = LessOrEqual(powers, ratio)
        fitting = Where(fits, powers, one)
        factor = ReduceMax(fitting)
        fine_size = Mul(size, factor)
        fine_shape = Concat<axis = 0>(parts, three, fine_size)
        fine = Resize<mode = "linear">(picture, , , fine_shape)
        rows, columns = Split<num_outputs = 2>(size)
        blocks_shape = Concat<axis = 0>(parts, three, rows, factor, columns, factor)
        blocks = Reshape(fine, blocks_shape)
        means = ReduceMean<keepdims = 0>(blocks, block_axes)
        resized = Round(means)
    """,
}


def exported(model: Model) -> bytes:
    import onnx

    data, kind = model.config.data, model.kind
    crop = data.crop or Crop()
    constants = {
        "cut_before": [crop.top, crop.left],
        "cut_after": [crop.bottom, crop.right],
        "cut": [crop.top, crop.left, crop.bottom, crop.right],
        "input_size": list(data.shape),
        "parts": [parts := 2 if data.halves else 1],
        "minus_one": [-1],
        "far_left": [-(2**31)],
        "powers": [2**power for power in range(14)],
        "one": [1],
        "two": [2],
        "three": [3],
        "first_axis": [0],
        "plane_axes": [2, 3],
        "block_axes": [3, 5],
    }
    before = "\n".join(f"{name} = Constant<value_ints = {values}>()" for name, values in constants.items())
    picture = _HALVES if data.halves else "picture = Identity(whole_picture)"
    before += _FITTING.format(parts=picture, size=_SIZE[data.fit], resized=_RESIZED[data.resize])
    try:
        core = as_onnx(model.predictor, (parts, 3, *data.shape))
    except Exception as error:
        raise InputError(
            f"model.arch={model.config.model.arch} with model.encoder={model.config.model.encoder} "
            f"cannot be written as ONNX: {error.__cause__ or error!s:.300}"
        ) from None
    network = onnx.compose.add_prefix_graph(core.graph, "network/")
    nodes = [
        onnx.parser.parse_graph(f"pupiltune ({INPUT}) => ({kind.OUTPUT}) {{ {text} }}")
        for text in (
            f'{before}\n"network/images" = Identity(images)',
            f'found = Identity("network/found")\n{kind.ONNX}',
        )
    ]
    graph = nodes[0]
    graph.node.extend([*network.node, *nodes[1].node])
    graph.initializer.extend(network.initializer)
    whole = onnx.helper.make_model_gen_version(
        graph,
        opset_imports=[onnx.helper.make_opsetid("", OPSET)],
        producer_name="pupiltune",
        producer_version=version("pupiltune"),
    )
    onnx.helper.set_model_props(whole, metadata(model))
    onnx.checker.check_model(whole)
    return whole.SerializeToString()


def metadata(model: Model) -> dict[str, str]:
    return {
        "classes": json.dumps(model.classes, ensure_ascii=False),
        "task": model.config.data.task,
        "input": f"{INPUT}: upright RGB, of any size",
        "output": f"{model.kind.OUTPUT}: {model.kind.MEANING}",
        **({} if model.threshold is None else {"threshold": repr(model.threshold)}),
        "run": model.folder.record().id,
        "notice": "For research. Not a medical device.",
    }


def checked(content: bytes, model: Model) -> tuple[float, int]:
    """How far onnxruntime agrees with torch, and on how many frames: the run's stored ones, at several sizes."""
    import onnxruntime

    options: Any = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = model.hardware.threads, 3
    session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    crop, shape = model.config.data.crop or Crop(), model.config.data.shape
    pictures = model.stored_frames() or [
        np.random.default_rng(0).integers(256, size=(9, 9, 3), dtype=np.uint8)
    ]
    agreements, loses = [], False
    for index in range(max(len(pictures), len(_CHECKED_SCALES))):
        height, width = np.multiply(shape, _CHECKED_SCALES[index % len(_CHECKED_SCALES)]).astype(int).tolist()
        frame = cv2.resize(pictures[index % len(pictures)], (width, height))
        frame = np.pad(frame, [(crop.top, crop.bottom), (crop.left, crop.right), (0, 0)])
        expected = model.predict(model.fit(frame, "A stored frame"))
        [result] = session.run(None, {"frame": frame})
        agreements.append(expected.agreement(result))
        loses = loses or expected.loses_a_class(result)
    if (agreement := float(np.mean(agreements))) < model.kind.LEAST_AGREEMENT or loses:
        raise TrainingError(
            f"Nothing was written: the ONNX model's agreement with torch is {agreement:.2%}, and must be "
            f"{model.kind.LEAST_AGREEMENT:.1%} with no class lost. "
            "A model that has barely been trained can tip on rounding alone."
        )
    return agreement, len(agreements)
