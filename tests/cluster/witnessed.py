"""Running witness.py on a host, and reading what it noted."""

import json
import shlex
from pathlib import Path

from cluster.witness import HELD_STEP
from tiny import TINY, command

SOURCE = Path(__file__).with_name("witness.py").read_text()


def arguments(*words, values):
    """For a shell: what follows `pupiltune`."""
    values = TINY | {"method.name": "witness:Settings"} | values
    return shlex.join(command(*words, values=values)[3:])


def take_notes(host):
    """The steps noted since the last call."""
    notes = noted(host)
    (host.home / "steps").unlink(missing_ok=True)
    return notes


def is_held(host):
    return any(note["step"] > HELD_STEP for note in noted(host))


def noted(host):
    file = host.home / "steps"
    whole_lines = file.read_text().split("\n")[:-1] if file.exists() else []
    return [json.loads(line) for line in whole_lines]
