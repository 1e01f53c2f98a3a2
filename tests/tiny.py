"""A network and a run small enough to train in a fraction of a second."""

import json
import subprocess
import sys

import torch
from safetensors.torch import load_file

from pupiltune.inputs import load_study
from pupiltune_spaces.methods import METHODS
from pupiltune_trainables.data.dataset import open_dataset
from pupiltune_trainables.hardware import Hardware
from pupiltune_trainables.job import Job
from pupiltune_trainables.run import carry_out
from pupiltune_trainables.run_folder import RunFolder

SHAPE = (48, 64)
TINY = {
    "data.size": 32,
    "model.encoder": "tu-resnet10t",
    "model.pretrained": False,
    "model.options": {"encoder_depth": 3, "decoder_channels": [8, 8, 8]},
    "train.steps": 8,
    "train.batch_size": 4,
    "train.threads": 1,
    "train.precision": "fp32",
    "train.device": "cpu",
}
# What each task changes in those.
TINY_FOR = {
    "segmentation": {},
    "detection": {
        "data.task": "detection",
        "data.size": 64,
        "model.options": {"channels": 64, "convs": 1, "encoder_depth": 4},
    },
    "classification": {"data.task": "classification", "model.encoder": "test_resnet", "model.options": {}},
}
TINY_GAN = {
    "data.task": "classification",
    "method": {"name": "gan", "generator_width": 4},
    "model.options": {"width": 8},
    "optimizer.momentum": 0.5,
}
EXAMPLE = {
    "method": {"name": "cross_pseudo.settings:CrossPseudoSettings"},
    "model.arch": "cross_pseudo.model:DilatedNet",
    "model.options": {"width": 16},
}
EVERY_METHOD = {
    f"{task} {name}": (task, TINY_GAN if name == "gan" else TINY_FOR[task] | {"method.name": name})
    for task in METHODS
    for name in METHODS[task]
} | {"segmentation example": ("segmentation", EXAMPLE)}


def tiny_job(data, out, values=None, preset=None):
    values = TINY | (values or {})
    config = load_study(
        preset or ("supervised" if "data.task" in values else "mean-teacher"), data, values
    ).base
    return Job(config, open_dataset(config.data), RunFolder(out))


def hardware_for(job):
    return Hardware.claim(job.config.train, gpu=False, threads=1)


def trained(job):
    job.prepare()
    list(carry_out(job, hardware_for(job)))
    return load_file(job.folder.weights_file)


def same_weights(a, b):
    return a.keys() == b.keys() and all(torch.equal(a[name], b[name]) for name in a)


def command(*words, values=None):
    settings = [
        f"{key}={value if isinstance(value, str) else json.dumps(value)}"
        for key, value in (values or {}).items()
    ]
    return [sys.executable, "-m", "pupiltune", *map(str, words), *settings]


def cli(*words, values=None):
    return subprocess.run(command(*words, values=values), capture_output=True, text=True, timeout=600)
