from dataclasses import dataclass

import pyarrow as pa

from pupiltune.console import say
from pupiltune.datasets import Datasets
from pupiltune.execution.cluster import Cluster
from pupiltune.execution.executor import execute
from pupiltune.folders import claimed
from pupiltune.inputs import load_study
from pupiltune.plans.budget import fitted
from pupiltune.preflight import check_frames, check_networks, fold_notes
from pupiltune.study_folder import StudyFolder
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.loading import Overrides
from pupiltune_spaces.places import Place, resolved
from pupiltune_trainables.job import identity


@dataclass(frozen=True)
class SearchResult:
    best_config: Place
    weights: Place
    trials: pa.Table
    scores: pa.Table


def search(
    study: str | Place,
    *,
    data: str | Place | None = None,
    out: str | Place,
    overrides: Overrides = (),
    address: str | None = None,
    shareable: bool = False,
) -> SearchResult:
    """Searches a method and its supervised baseline, and leaves the winner in `out`/best.yaml.

    `study` is a YAML file or a preset's name; `overrides` are `key=value` strings or a dict of dotted keys.
    """
    settings, datasets, folder = load_study(study, data, overrides), Datasets(), StudyFolder(resolved(out))
    configs = list(settings.search_extremes())
    if not settings.search.space:
        raise InputError(
            f"{study} has nothing to search. Add search.space (see `pupiltune presets mean-teacher`)."
        )
    check_frames(configs, datasets)
    say(*fold_notes(settings))
    dataset = datasets(settings.data)
    # Late, so that a mistake is told before Optuna, scipy and matplotlib have loaded.
    from pupiltune.concluding import conclude, hand_over
    from pupiltune.plans.search import SearchPlan

    with Cluster(address) as cluster:
        layout = cluster.layout(settings.train)
        check_networks(configs, datasets, gpu=bool(layout.gpus))
        asked, settings = settings.train.steps, fitted(settings, dataset, folder, cluster, layout)
        if settings.train.steps != asked:
            say(f"Each run trains for {settings.train.steps:,} steps, so that the search fits its hours.")
        unchanging = identity(settings.base, dataset) | {
            "search": settings.search.model_dump(
                mode="json", exclude={"trials", "hours", "fit_trials", "top"}
            )
        }
        with claimed(folder.record_file) as lease:
            record = folder.open("search", settings, dataset, unchanging)
            plan = SearchPlan(settings, datasets, folder, record, layout.slots)
            execute(plan, cluster, layout, lease)
            cluster.close()
            lines = hand_over(plan)
            results = conclude(plan, shareable=shareable)
    say(*lines)
    return SearchResult(
        folder.path / "best.yaml", folder.path / "weights.safetensors", results.trials, results.scores
    )
