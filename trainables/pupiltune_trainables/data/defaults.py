"""A folder's own `dataset.yaml`."""

from typing import Any

from pupiltune_spaces.data import DataSettings, Source
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.files import read_yaml
from pupiltune_spaces.loading import anchored
from pupiltune_spaces.places import Place, resolved
from pupiltune_spaces.tasks import HEADLINES
from pupiltune_spaces.validation import validated


def with_dataset_yaml(data: dict[str, Any]) -> dict[str, Any]:
    """The raw `data` keys, with those that are absent taken from each folder's dataset.yaml."""
    filled = _fill(data, DataSettings, str(data.get("task")))
    if isinstance(filled.get("sources"), list):
        filled["sources"] = [
            _fill(one, Source, str(filled.get("task"))) if isinstance(one, dict) else one
            for one in filled["sources"]
        ]
    return filled


def _fill(given: dict[str, Any], schema: type[Source], task: str) -> dict[str, Any]:
    if not isinstance(given.get("path"), str | Place):
        return dict(given)
    folder = resolved(given["path"])
    try:
        if not (file := folder / "dataset.yaml").is_file():
            return dict(given)
        own = read_yaml(file)
    except OSError as error:
        raise InputError(
            f"{folder} cannot be read: {error}\nCheck its permissions, and for a bucket the AWS_* variables."
        ) from None
    if "names" in own:  # YOLO's file of the same name
        return dict(given)
    own = own["data"] if own.keys() == {"data"} and isinstance(own["data"], dict) else own
    own.pop("path", None)  # the file speaks of the folder that it lies in
    own = anchored({"data": own}, folder)["data"]
    validated(DataSettings, ({"task": task} if task in HEADLINES else {}) | own, str(file))
    return {key: value for key, value in own.items() if key in schema.model_fields} | given
