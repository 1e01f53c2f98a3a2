"""A folder's own `dataset.yaml`."""

from pathlib import Path
from typing import Any

from pupiltune_spaces.data import DataSettings, Source
from pupiltune_spaces.files import read_yaml
from pupiltune_spaces.validation import validated


def with_dataset_yaml(data: dict[str, Any]) -> dict[str, Any]:
    """The raw `data` keys, with those that are absent or null taken from each folder's dataset.yaml."""
    filled = _fill(data, DataSettings)
    if isinstance(filled.get("sources"), list):
        sources = [{"path": source} if isinstance(source, str) else source for source in filled["sources"]]
        filled["sources"] = [
            _fill(source, Source) if isinstance(source, dict) else source for source in sources
        ]
    return filled


def _fill(given: dict[str, Any], schema: type[Source]) -> dict[str, Any]:
    if not isinstance(given.get("path"), str | Path):
        return dict(given)
    folder = Path(given["path"]).expanduser()
    if not (file := folder / "dataset.yaml").is_file():
        return dict(given)
    own = read_yaml(file)
    own = own["data"] if own.keys() == {"data"} and isinstance(own["data"], dict) else own
    own.pop("path", None)  # the file speaks of the folder that it lies in
    if isinstance(own.get("sources"), list):
        own["sources"] = [_from(folder, source) for source in own["sources"]]
    validated(DataSettings, own, str(file))
    unset = {
        key: value for key, value in own.items() if given.get(key) is None and key in schema.model_fields
    }
    return given | unset


def _from(folder: Path, source: Any) -> Any:
    source = {"path": source} if isinstance(source, str) else source
    if isinstance(source, dict) and isinstance(source.get("path"), str):
        return source | {
            "path": str((folder / Path(source["path"].replace("\\", "/")).expanduser()).resolve())
        }
    return source
