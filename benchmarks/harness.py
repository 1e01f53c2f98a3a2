"""What the training benchmarks share: their frames, and a process of its own for each side."""

import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def workspace():
    """A scratch folder that also holds the cache, so that no side starts warm."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PUPILTUNE_CACHE"] = str(Path(folder, "cache"))
        os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(Path(folder, "compiled")))
        yield Path(folder)


def frames(data, scratch):
    """The user's folder, or else synthetic frames of Cataract-1K's size. Returns it with its number of classes."""
    from pupiltune.inputs import load_data_settings
    from pupiltune_trainables.data.dataset import open_dataset
    from pupiltune_trainables.data.synthetic import write_videos

    if data is None:
        print("Frames: synthetic, 1024×768 PNG")
        data = scratch / "frames"
        write_videos(
            data, videos={"train": 6, "val": 2, "test": 1}, frames=8, shape=(768, 1024), labeled_every=2
        )
    return data.resolve(), len(open_dataset(load_data_settings({"path": str(data), "size": 32})).classes)


def job_of(preset, data, out, values):
    from pupiltune.inputs import load_study
    from pupiltune_trainables.data.dataset import open_dataset
    from pupiltune_trainables.job import Job
    from pupiltune_trainables.run_folder import RunFolder

    config = load_study(preset, data, values).base
    return Job(config, open_dataset(config.data), RunFolder(out))


def _start_children_as_usual():
    """A spawned process would spawn its DataLoader's workers too, and each would import torch anew."""
    multiprocessing.set_start_method(None, force=True)


def own_processes(count):
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start_children_as_usual)


def in_own_process(function, *arguments):
    """Neither side then inherits the other's imports, allocator or threads."""
    with own_processes(1) as pool:
        return pool.submit(function, *arguments).result()


def baseline_search(config, **plan):
    """`baseline.search` with this machine's cores or GPU, on a Ray that calls nobody."""
    os.environ["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")])
    import baseline
    from pupiltune.execution.cluster import Cluster
    from pupiltune.execution.layout import this_machine

    machine = this_machine()
    config = config | {name: str(config[name]) for name in ("data", "out")}
    config |= {"encoder": f"tu-{config['encoder']}", "threads": machine.cpus, "gpu": machine.gpus > 0}
    with Cluster(None) as cluster:
        cluster.start(dashboard=True)
        return baseline.search(config, config["trials"], **plan)
