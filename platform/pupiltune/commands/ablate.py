from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from pupiltune.console import say
from pupiltune.datasets import Datasets
from pupiltune.execution.cluster import Cluster
from pupiltune.execution.executor import execute
from pupiltune.execution.layout import local_layout
from pupiltune.folders import claimed
from pupiltune.inputs import load_study
from pupiltune.plans.ablation import Ablation, AblationPlan
from pupiltune.preflight import check_frames, check_networks
from pupiltune.study_folder import StudyFolder, trained_run
from pupiltune_spaces.config import applies_to, method_of
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.loading import Overrides, parse_overrides, read_source
from pupiltune_spaces.places import Place, locate, resolved
from pupiltune_spaces.study import Study


@dataclass(frozen=True)
class AblationResult:
    runs: list[str]
    trials: pa.Table | None = None
    scores: pa.Table | None = None
    estimated_seconds: float | None = None
    """Given by a dry run, in place of the two tables."""


def ablate(
    study: str | Place,
    *,
    data: str | Place | None = None,
    out: str | Place,
    base: str | Place | Sequence[str | Place] = (),
    overrides: Overrides = (),
    dry_run: bool = False,
    address: str | None = None,
    shareable: bool = False,
) -> AblationResult:
    """Trains each row of the study's tables for every seed and fold, and reports the differences.

    `base` replaces the study's base config: a best.yaml, one for each method, or a search's folder.
    """
    base_files, datasets, folder = _base_files(base), Datasets(), StudyFolder(resolved(out))
    settings, *others = _studies(study, data, parse_overrides(overrides), base_files)
    ablation = Ablation(settings, datasets, folder)
    ablation.lay_out([one.base for one in (settings, *others)])
    ablation.notes += _tuning_notes(ablation, base_files)
    configs = [job.config for job in ablation.jobs()]
    check_frames(configs, datasets)
    # Late, so that a mistake is told before Optuna, scipy and matplotlib have loaded.
    from pupiltune.concluding import conclude
    from pupiltune.dry_run import power_warning, print_runs

    say(*ablation.notes, *power_warning(ablation))
    with Cluster(address) as cluster:
        layout = local_layout(settings.train) if dry_run else cluster.layout(settings.train)
        check_networks(configs, datasets, gpu=bool(layout.gpus))
        if dry_run:
            return AblationResult(list(ablation.requests), estimated_seconds=print_runs(ablation, layout))
        with claimed(folder.record_file) as lease:
            dataset = datasets(settings.data)
            plan = AblationPlan(
                ablation, folder.open("ablation", settings, dataset, {"data": dataset.digest})
            )
            execute(plan, cluster, layout, lease)
            cluster.close()
            results = conclude(plan, shareable=shareable)
    return AblationResult(list(ablation.requests), results.trials, results.scores)


def _studies(
    study: str | Place, data: str | Place | None, values: dict[str, Any], files: Sequence[Place]
) -> list[Study]:
    """The study on each method's base config, its own method first, whichever won the search."""
    own = str(values.get("method.name", method_of(read_source(study))))
    bases: dict[str, dict[str, Any]] = {}
    for content in map(read_source, files):
        bases.setdefault(method_of(content), content)
    first = next(iter(bases.values()), {})
    studies = [load_study(study, data, values, bases.pop(own, None) or first | {"method": None})]
    for method, content in bases.items():
        shared = {
            key: values[key]
            for key in values
            if key != "method.name" and applies_to(method, key, own, studies[0].data.task)
        }
        studies.append(load_study(study, data, shared, content))
    return studies


def _base_files(base: str | Place | Sequence[str | Place]) -> list[Place]:
    files: list[Place] = []
    for path in map(locate, [base] if isinstance(base, str | Place) else base):
        best = path / "best.yaml" if path.is_dir() else path
        if not best.is_file():
            raise InputError(f"--base {path} is neither a config file nor the folder of a finished search.")
        # A search leaves each method's own choice beside the winner's.
        beside: list[Place] = (
            [*best.parent.glob("best-*.yaml")] if fnmatchcase(best.name, "best*.yaml") else []
        )
        files += [best, *sorted(beside, key=str)]
    return files


def _tuning_notes(ablation: Ablation, base_files: Sequence[Place]) -> list[str]:
    """A config that was chosen on some videos' scores looks better on those videos than it is."""
    searches = [search for file in base_files if (search := StudyFolder(file.parent)).record_file.exists()]
    if not searches:
        if base_files and ablation.study.data.folds:
            return [
                "If the base config was tuned on this data, it was tuned on videos that the folds now test."
            ]
        return []
    frames = trained_run(searches[0].path).frames()
    tuned_on = set(frames.filter(pc.field("role") == "val")["group"].to_pylist())
    tested = {
        group
        for job in ablation.jobs()
        if "test" in job.tests
        for group in job.dataset.frames["group"].take(job.tests["test"].rows).unique().to_pylist()
    }
    if not (both := tuned_on & tested):
        return []
    return [
        f"The base config was tuned on {len(both)} of the {len(tested)} videos that are tested here, "
        "which flatters its own settings."
    ]
