"""The faults. Each hits a running victim, and leaves it running."""

import contextlib
import errno
import os
import signal
from random import Random

import psutil

from faults.victim import until


def strike(victim, names, seed):
    random = Random(seed)
    victim.start()
    try:
        for name in random.sample(names, len(names)):
            victim.advance(random.randint(5, 14))
            print(f"{name} after {len(victim.steps())} steps", flush=True)
            globals()[name](victim, random)
        victim.finish()
    finally:
        victim.kill_all()
    victim.check()


def _worker(victim, random):
    return psutil.Process(random.choice(victim.steps()[-victim.workers :]).pid)


def _worker_frozen_in_a_checkpoint(victim):
    """The worker is stopped while its scratch file exists, so the kill is sure to fall within the write."""

    def catch():
        for scratch in victim.out.glob("runs/*/.*.part.checkpoint.pt"):
            for pid in {step.pid for step in victim.steps()[-8:]}:
                with contextlib.suppress(psutil.NoSuchProcess):
                    (worker := psutil.Process(pid)).suspend()
                    if str(scratch) in [file.path for file in worker.open_files()]:
                        return worker
                    worker.resume()
        assert victim.driver.poll() is None, victim.log

    return until(catch, "a checkpoint is being written", pause=0.002)


def _is_replaced(victim, worker, breaks):
    """Unless it was killed between two runs, the driver says that one broke off."""
    with contextlib.suppress(psutil.NoSuchProcess):
        until(lambda: worker.status() == psutil.STATUS_ZOMBIE, "the worker has gone")
    with contextlib.suppress(AssertionError):
        until(lambda: victim.log.count("broke off") > breaks, "the driver notices", seconds=45)


def _kill(victim, worker, doomed):
    breaks = victim.log.count("broke off")
    with victim.held():
        victim.note_what_is_safe()
        for process in doomed:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        _is_replaced(victim, worker, breaks)


def kill_worker(victim, random):
    _kill(victim, worker := _worker(victim, random), [worker])


def kill_worker_in_checkpoint(victim, random):
    _kill(victim, worker := _worker_frozen_in_a_checkpoint(victim), [worker])


def kill_node(victim, random, worker=None):
    worker = worker or _worker(victim, random)
    raylet = worker.parent()
    assert raylet.name() == "raylet"
    _kill(victim, worker, [raylet, *raylet.children(recursive=True)])
    with victim.held():
        victim.nodes.add()


def kill_node_in_checkpoint(victim, random):
    kill_node(victim, random, _worker_frozen_in_a_checkpoint(victim))


def _kill_driver(victim, *others):
    with victim.held():
        for process in (victim.driver, *others):
            process.kill()
        assert victim.ended() == -signal.SIGKILL
        victim.note_what_is_safe()


def kill_driver(victim, random):
    _kill_driver(victim)
    victim.start()


def kill_driver_in_checkpoint(victim, random):
    _kill_driver(victim, _worker_frozen_in_a_checkpoint(victim))
    victim.start()


def kill_own_raylet(victim, random):
    """A private Ray has no other node, so the command ends."""
    with victim.held():
        victim.note_what_is_safe()
        _worker(victim, random).parent().kill()
        assert victim.ended() != 0
    victim.start()


def truncate_checkpoint(victim, random):
    _kill_driver(victim, _worker_frozen_in_a_checkpoint_after_another(victim))
    name, folder = next((name, run) for name, run in victim.run_folders().items() if _has_checkpoint(run))
    os.truncate(folder.checkpoint_file, random.randrange(folder.checkpoint_file.stat().st_size))
    victim.note_what_is_safe(lost=[name])
    victim.start()


def _has_checkpoint(folder):
    return folder.checkpoint_file.exists() and folder.record().status == "interrupted"


def _worker_frozen_in_a_checkpoint_after_another(victim):
    while True:
        worker = _worker_frozen_in_a_checkpoint(victim)
        folders = {os.path.dirname(file.path) for file in worker.open_files()}  # noqa: PTH120
        if any(str(run.path) in folders and _has_checkpoint(run) for run in victim.run_folders().values()):
            return worker
        worker.resume()


def fill_disk(victim, random):
    victim.note_what_is_safe()
    # Each checkpoint that is replaced frees room, so the disk is kept full until the study gives up.
    with (filler := victim.out.parent / "filler").open("wb", buffering=0) as file:

        def has_given_up():
            try:
                while file.write(bytes(2**20)):
                    pass
            except OSError as error:
                assert error.errno == errno.ENOSPC
            return victim.driver.poll() is not None

        until(has_given_up, "the study stops", pause=0.01)
    assert victim.ended() == 1
    assert "No space left" in victim.log and "Traceback" not in victim.log, victim.log
    filler.unlink()
    victim.start()


def _stop(victim, processes, number):
    alive = {process.pid for process in victim.processes()}
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)
    assert victim.ended() == 128 + number, victim.log
    assert victim.log.endswith("Run the same command again to go on.\n"), victim.log
    victim.note_what_is_safe(every_step_of=alive if number == signal.SIGTERM else ())
    victim.start()


def sigterm(victim, random):
    """To every process of the job, as a scheduler sends it. No step is lost."""
    _stop(victim, [victim.driver] if victim.nodes else victim.processes(), signal.SIGTERM)


def ctrl_c(victim, random):
    """To the terminal's process group."""
    group = [process for process in victim.processes() if _group(process) == victim.driver.pid]
    _stop(victim, group, signal.SIGINT)


def _group(process):
    with contextlib.suppress(ProcessLookupError):
        return os.getpgid(process.pid)
