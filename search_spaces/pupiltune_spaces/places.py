"""Where a file lies: on a disk, or in an S3 bucket."""

import fnmatch
import functools
import posixpath
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias, TypeVar

from pydantic import PlainSerializer, PlainValidator

from pupiltune_spaces.errors import InputError, StorageError

if TYPE_CHECKING:
    from pyarrow import fs

Answer = TypeVar("Answer")
_PAUSES = (1, 2, 5, 10, 20, 30, 60, 60, 60, 60)
_answered: set[str] = set()


@functools.cache
def _store(bucket: str) -> "fs.FileSystem":
    from pyarrow import fs

    return fs.FileSystem.from_uri(f"s3://{bucket}")[0]


@dataclass(frozen=True)
class BucketPath:
    """The part of `Path` that studies use, through pyarrow. A failed request is an OSError."""

    key: str
    """The bucket's name, and the path in it."""

    def __str__(self) -> str:
        return f"s3://{self.key}"

    def __truediv__(self, name: str) -> "BucketPath":
        return BucketPath(posixpath.normpath(f"{self.key}/{name}"))

    @property
    def name(self) -> str:
        return posixpath.basename(self.key)

    @property
    def suffix(self) -> str:
        return posixpath.splitext(self.key)[1]

    @property
    def parent(self) -> "BucketPath":
        return BucketPath(posixpath.dirname(self.key) or self.key)

    def _ask(self, request: Callable[["fs.FileSystem"], Answer]) -> Answer:
        """Sits out five minutes of silence from a bucket that has answered before."""
        bucket = self.key.partition("/")[0]
        pauses = iter(_PAUSES if bucket in _answered else ())
        while True:
            try:
                answer = request(_store(bucket))
            except FileNotFoundError:
                raise
            except OSError as error:
                # An error with a number is the local disk's.
                if error.errno or "ACCESS_DENIED" in str(error) or (pause := next(pauses, None)) is None:
                    raise StorageError(f"{self}: {error}") from None
                time.sleep(pause)
            else:
                _answered.add(bucket)
                return answer

    def _kind(self) -> str:
        return self._ask(lambda store: store.get_file_info(self.key)).type.name

    def is_file(self) -> bool:
        return self._kind() == "File"

    def is_dir(self) -> bool:
        return self._kind() == "Directory"

    def exists(self) -> bool:
        return self._kind() != "NotFound"

    def listing(self, *, recursive: bool = False) -> list["fs.FileInfo"]:
        from pyarrow import fs

        selector = fs.FileSelector(self.key, allow_not_found=True, recursive=recursive)
        return self._ask(lambda store: store.get_file_info(selector))

    def glob(self, pattern: str) -> list["BucketPath"]:
        """Only names directly in this folder."""
        return [BucketPath(at.path) for at in self.listing() if fnmatch.fnmatchcase(at.base_name, pattern)]

    def read_bytes(self) -> bytes:
        return self._ask(self._read_whole)

    def _read_whole(self, store: "fs.FileSystem") -> bytes:
        """pyarrow asks for the size and then for that many bytes, so it would cut short a file replaced in between."""
        file = store.open_input_file(self.key)
        while True:
            content, again = file.read(), store.open_input_file(self.key)
            if again.metadata()["ETag"] == file.metadata()["ETag"]:
                return content
            file = again

    def unlink(self, *, missing_ok: bool = False) -> None:
        if not missing_ok or self.is_file():
            self._ask(lambda store: store.delete_file(self.key))

    def upload(self, file: Path) -> None:
        """The object appears whole, or not at all."""
        from pyarrow import fs

        local = str(file.absolute())
        self._ask(
            lambda store: fs.copy_files(local, self.key, destination_filesystem=store, chunk_size=2**23)
        )

    def download(self, file: Path) -> None:
        from pyarrow import fs

        local = str(file.absolute())
        self._ask(lambda store: fs.copy_files(self.key, local, source_filesystem=store, chunk_size=2**23))


Place: TypeAlias = Path | BucketPath


def locate(given: str | Place) -> Place:
    # `Path` makes one slash of the two.
    if not (uri := re.fullmatch(r"(?is)(s3(?=:/)|[a-z][a-z0-9+]+(?=://)):/+(.*)", str(given))):
        return Path(str(given))
    scheme, bucket = uri[1].lower(), uri[2].partition("/")[0]
    if scheme != "s3":
        raise InputError(f"{scheme}:// cannot be used. Give a path, or s3://BUCKET/FOLDER.")
    if not re.fullmatch(r"[\w.-]+", bucket) or "?" in uri[2]:
        raise InputError(
            "An s3:// address must be s3://BUCKET/FOLDER, without keys or options, since it is stored and shown. "
            "Set AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL instead."
        )
    return BucketPath(posixpath.normpath(uri[2]))


def resolved(given: str | Place, start: Place | None = None) -> Place:
    """Absolute. A relative path counts from `start`, or else from the current folder."""
    place = locate(given)
    if isinstance(place, Path):
        place = place.expanduser()
        if start and not place.is_absolute():
            place = start / place.as_posix()
    return place.resolve() if isinstance(place, Path) else place


def _from_setting(given: Any) -> Place:
    if not isinstance(given, str | Path | BucketPath):
        raise ValueError("a folder must be a path, or s3://BUCKET/FOLDER")
    return locate(given)


PlaceSetting: TypeAlias = Annotated[Place, PlainValidator(_from_setting), PlainSerializer(str)]
