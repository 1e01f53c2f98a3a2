"""A command's data."""

from pupiltune.console import say
from pupiltune_spaces.data import DataSettings
from pupiltune_trainables.data.dataset import Dataset, open_dataset


class Datasets:
    """Opens the data of each run, once for all the runs that read it alike."""

    def __init__(self) -> None:
        self._opened: dict[str, Dataset] = {}
        self._said: set[str] = set()

    def __call__(self, settings: DataSettings) -> Dataset:
        key = settings.model_dump_json(exclude={"labeled", "unlabeled", "folds", "fold"})
        if key not in self._opened:
            self._opened[key] = dataset = open_dataset(settings, progress=True)
            say(*(note for note in dataset.notes if note not in self._said))
            self._said.update(dataset.notes)
        return self._opened[key]
