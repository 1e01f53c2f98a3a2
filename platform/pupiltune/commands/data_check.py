from pathlib import Path
from typing import Any

from pupiltune.checking import check_data
from pupiltune.inputs import load_data_settings
from pupiltune_spaces.loading import Overrides
from pupiltune_spaces.places import Place


def data_check(
    folder: str | Place, *, overrides: Overrides = (), as_json: bool = False, sheet: str | Path | None = None
) -> dict[str, Any]:
    """Prints and returns what a data folder holds. Raises InputError with every problem that it has."""
    settings = load_data_settings({"path": str(folder)}, overrides)
    return check_data(settings, as_json=as_json, sheet=Path(sheet) if sheet else None)
