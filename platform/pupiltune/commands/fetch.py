from pathlib import Path

from pupiltune.console import say
from pupiltune.datasets import Datasets
from pupiltune.inputs import load_study
from pupiltune.plans.ablation import Ablation
from pupiltune.preflight import check_frames, check_networks
from pupiltune.study_folder import StudyFolder
from pupiltune_spaces.files import cache_folder
from pupiltune_spaces.loading import Overrides
from pupiltune_spaces.places import Place


def fetch(study: str | Place, *, data: str | Place | None = None, overrides: Overrides = ()) -> Path:
    """Puts a study's pretrained weights and packed data into the cache, for a machine without internet.

    Returns the cache's folder.
    """
    settings, datasets = load_study(study, data, overrides), Datasets()
    configs = list(settings.search_extremes()) if settings.search.space else [settings.base]
    if settings.ablation.all_tables():
        ablation = Ablation(settings, datasets, StudyFolder(Path()))
        ablation.lay_out([settings.base])
        configs += [job.config for job in ablation.jobs()]
    check_frames(configs, datasets)
    check_networks(configs, datasets, gpu=True)
    say(f"The weights and the packed data are in {cache_folder()}")
    return cache_folder()
