"""Keeps a copy of a data folder from a bucket in the cache, where every reader can open it."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from pupiltune_spaces.errors import InputError
from pupiltune_spaces.files import cache_folder, replacing
from pupiltune_spaces.places import BucketPath, Place, resolved

if TYPE_CHECKING:
    from pyarrow.fs import FileInfo

_DOWNLOADS_AT_ONCE = 16


def local_folder(given: Place) -> Path:
    """The folder itself, or its copy, brought up to date."""
    if isinstance(folder := resolved(given), Path):
        return folder
    mirrors = cache_folder().absolute() / "mirrors"
    try:
        mirrors.mkdir(mode=0o700, parents=True, exist_ok=True)  # patients' images
        with FileLock(mirrors / ".lock"):
            _update(mirrors, folder)
    except OSError as error:
        raise InputError(
            f"{folder} could not be copied into {mirrors}: {error}\n"
            "Check the address and the AWS_* variables, and that the cache has room."
        ) from None
    return mirrors / folder.key


def _update(mirrors: Path, folder: BucketPath) -> None:
    wanted = {
        mirrors / found.path: found
        for found in folder.listing(recursive=True)
        if found.is_file and ".." not in found.path.split("/")
    }
    if not wanted:
        raise InputError(f"The data folder {folder} holds no files. Check the address.")
    for file in list((mirrors / folder.key).rglob("*")):
        if file not in wanted and file.is_file():
            file.unlink()
    pool = ThreadPoolExecutor(_DOWNLOADS_AT_ONCE)
    try:
        list(pool.map(_renew, wanted, wanted.values()))
    finally:
        pool.shutdown(cancel_futures=True)


def _renew(file: Path, found: "FileInfo") -> None:
    if file.exists() and ((held := file.stat()).st_size, held.st_mtime_ns) == (found.size, found.mtime_ns):
        return
    with replacing(file) as scratch:
        BucketPath(found.path).download(scratch)
        os.utime(scratch, ns=(found.mtime_ns, found.mtime_ns))
