"""Where the cache keeps the weights that a run starts from. Needs no torch."""

import hashlib
from pathlib import Path
from urllib.parse import quote

from pupiltune_spaces.config import ModelSettings
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.files import cache_folder, write_bytes
from pupiltune_spaces.places import locate
from pupiltune_trainables.run_folder import RunFolder


def encoder_file(model: ModelSettings, shape: tuple[int, int]) -> Path:
    settings = model.model_dump_json(exclude={"start_from"})
    variant = hashlib.sha256(f"{settings} {shape}".encode()).hexdigest()[:8]
    return cache_folder() / "encoders" / f"{quote(model.encoder, safe='')}-{variant}.safetensors"


def start_file(digest: str) -> Path:
    return cache_folder() / "starts" / f"{digest}.safetensors"


def cache_start(earlier: str) -> str:
    """Copies the weights of an earlier run, or of a search's winner, to `start_file`. Returns their digest."""
    weights = RunFolder(locate(earlier)).weights_file
    if not weights.exists():
        raise InputError(
            f"model.start_from is {earlier}, which has no {weights.name}. "
            "Name the --out folder of a finished `train` or `search`."
        )
    content = weights.read_bytes()
    digest = hashlib.sha256(content).hexdigest()[:16]
    if not start_file(digest).exists():
        write_bytes(start_file(digest), content)
    return digest
