from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pupiltune.commands.report import conclude
from pupiltune.console import say
from pupiltune.dry_run import power_warning, print_runs
from pupiltune.execution.cluster import Cluster
from pupiltune.execution.executor import execute
from pupiltune.folders import claimed
from pupiltune.inputs import Datasets, load_study
from pupiltune.plans.ablation import Ablation, AblationPlan
from pupiltune.preflight import check_frames, check_networks
from pupiltune.study_folder import StudyFolder, trained_run
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.loading import Overrides, parse_overrides


@dataclass(frozen=True)
class AblationResult:
    runs: list[str]
    trials: pa.Table | None = None
    scores: pa.Table | None = None
    estimated_seconds: float | None = None
    """Given by a dry run, in place of the two tables."""


def ablate(
    study: str | Path,
    *,
    data: str | Path | None = None,
    out: str | Path,
    base: str | Path | Sequence[str | Path] = (),
    overrides: Overrides = (),
    dry_run: bool = False,
    address: str | None = None,
    shareable: bool = False,
) -> AblationResult:
    """Trains each row of the study's tables for every seed and fold, and reports the differences.

    `base` replaces the study's base config: a best.yaml, one for each method, or a search's folder.
    """
    base_files, values = _base_files(base), parse_overrides(overrides)
    studies = [load_study(study, data, values, file) for file in base_files] or [
        load_study(study, data, values)
    ]
    settings, datasets, folder = studies[0], Datasets(), StudyFolder(Path(out).resolve())
    ablation = Ablation(settings, datasets, folder)
    ablation.lay_out([other.base for other in studies])
    ablation.notes += _tuning_notes(ablation, base_files)
    configs = [job.config for job in ablation.jobs()]
    check_frames(configs, datasets, needs_pool=False)
    say(*ablation.notes, *power_warning(ablation))
    with Cluster(None if dry_run else address) as cluster:
        layout = cluster.layout(settings.train)
        check_networks(configs, datasets, gpu=bool(layout.gpus))
        if dry_run:
            return AblationResult(list(ablation.requests), estimated_seconds=print_runs(ablation, layout))
        with claimed(folder.record_file):
            dataset = datasets(settings.data)
            plan = AblationPlan(
                ablation, folder.open("ablation", settings, dataset, {"data": dataset.digest})
            )
            execute(plan, cluster, layout)
            cluster.close()
            results = conclude(plan, shareable=shareable)
    return AblationResult(list(ablation.requests), results.trials, results.scores)


def _base_files(base: str | Path | Sequence[str | Path]) -> list[Path]:
    files = []
    for path in map(Path, [base] if isinstance(base, str | Path) else base):
        if not (path / "best.yaml" if path.is_dir() else path).is_file():
            raise InputError(f"--base {path} is neither a config file nor the folder of a finished search.")
        best = path / "best.yaml" if path.is_dir() else path
        # A search leaves each method's own choice beside the winner's.
        files += [best, *sorted(best.parent.glob("best-*.yaml") if best.name == "best.yaml" else [])]
    return files


def _tuning_notes(ablation: Ablation, base_files: Sequence[Path]) -> list[str]:
    """A config that was chosen on some videos' scores looks better on those videos than it is."""
    searches = [search for file in base_files if (search := StudyFolder(file.parent)).record_file.exists()]
    if not searches:
        if base_files and ablation.study.data.folds:
            return [
                "If the base config was tuned on this data, it was tuned on videos that the folds now test."
            ]
        return []
    frames = pq.read_table(trained_run(searches[0].path).frames_file)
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
