"""Reading users' YAML, and writing files so that a crash never leaves half of one."""

import errno
import os
import re
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs
import yaml

from pupiltune_spaces.errors import InputError
from pupiltune_spaces.places import BucketPath, Place


class _Loader(yaml.SafeLoader):
    """YAML 1.2's plain values, and no silent choice between repeated keys.

    YAML 1.1 reads `1e-4` as text, patient `050` as the octal number 40 and a class `no` as false.
    """

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"the key {key.value} is given twice; keep one"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


_PLAIN_VALUES = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]*)",
    "float": r"[-+]?((\.[0-9]+|[0-9]+\.[0-9]*)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)",
    "merge": r"<<",
}
_Loader.yaml_implicit_resolvers = {}
for _tag, _pattern in _PLAIN_VALUES.items():
    for _kind in (_Loader, _Dumper):
        _kind.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), None)


def parse_yaml(text: str | bytes, source: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(
            f"{source}{line} is not valid YAML: {error.problem}. "
            "Write `key: value` with plain spaces, not tabs or non-breaking ones, and close each bracket and quote."
        ) from None
    except yaml.YAMLError as error:
        raise InputError(f"{source} is not UTF-8 text ({error}). Save it as UTF-8.") from None
    except RecursionError:
        raise InputError(f"{source} is nested too deeply to be a settings file.") from None


def read_yaml(path: Place) -> dict[str, Any]:
    content = parse_yaml(path.read_bytes(), str(path))
    if not isinstance(content, dict | None):
        raise InputError(f"{path} must hold lines of `key: value`, but holds {content!r:.60}.")
    return content or {}


def dump_yaml(content: Any) -> str:
    return yaml.dump(content, Dumper=_Dumper, sort_keys=False, allow_unicode=True)


def read_live(path: Place) -> bytes:
    """Reads a file that another machine keeps replacing. Over NFS, a read that meets a replacement fails."""
    for _ in range(5):
        try:
            return path.read_bytes()
        except OSError as error:
            if error.errno != errno.ESTALE:
                raise
    return path.read_bytes()


@contextmanager
def replacing(path: Place) -> Iterator[Path]:
    """Yields a scratch path that takes the place of `path` once the block has ended well."""
    if isinstance(path, BucketPath):
        with tempfile.TemporaryDirectory(prefix="pupiltune-") as folder:
            yield (scratch := Path(folder, path.name))
            path.upload(scratch)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex[:8]}.part.{path.name}")
    try:
        yield scratch
        with scratch.open("rb") as file:
            os.fsync(file)  # or a power cut could leave the new name on an empty file
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def remove_scratch(folder: Place) -> None:
    """What killed processes left of their writes."""
    for scratch in folder.glob(".????????.part.*") if isinstance(folder, Path) else ():
        scratch.unlink(missing_ok=True)


def write_bytes(path: Place, content: bytes | memoryview) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def write_text(path: Place, text: str) -> None:
    write_bytes(path, text.encode())


def cache_folder() -> Path:
    """Where packs and pretrained weights are kept. It can always be deleted."""
    return Path(os.environ.get("PUPILTUNE_CACHE") or platformdirs.user_cache_path("pupiltune"))
