from typing import TYPE_CHECKING

from pupiltune.study_folder import trained_run
from pupiltune.using import HARDWARE_KEYS, MODEL_KEYS, config_for_use, model_of
from pupiltune_spaces.loading import Overrides, parse_overrides
from pupiltune_spaces.places import Place

if TYPE_CHECKING:
    from pupiltune_trainables.inference.model import Model


def load(run: str | Place, *, overrides: Overrides = ()) -> "Model":
    """A run's model, or a search's winner, to call on one frame after another. `.classes` names its classes."""
    folder = trained_run(run)
    return model_of(folder, config_for_use(folder, parse_overrides(overrides), HARDWARE_KEYS + MODEL_KEYS))
