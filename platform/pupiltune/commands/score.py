import pyarrow as pa

from pupiltune.console import console, say
from pupiltune.folders import check_score_file
from pupiltune.inputs import READING_KEYS, load_data_settings
from pupiltune_analysis.scores import score_table, write_scores
from pupiltune_analysis.segmentation import score_image
from pupiltune_analysis.terminal import print_scores
from pupiltune_spaces.loading import Overrides
from pupiltune_spaces.places import Place, locate
from pupiltune_trainables.data.dataset import with_dataset_yaml
from pupiltune_trainables.data.mask_folders import MaskFolders
from pupiltune_trainables.data.mirror import local_folder


def score(
    predictions: str | Place,
    labels: str | Place,
    *,
    out: str | Place | None = None,
    overrides: Overrides = (),
) -> pa.Table:
    """Scores a folder of predicted masks against the labels of the same names."""
    check_score_file(out)
    folder = local_folder(locate(labels))
    # Labels usually lie in DATA/test/labels, below the dataset.yaml that names their classes.
    home = next((up for up in [folder, *folder.parents][:3] if (up / "dataset.yaml").is_file()), folder)
    keys = {
        key: value for key, value in with_dataset_yaml({"path": str(home)}).items() if key in READING_KEYS
    }
    settings = load_data_settings(keys | {"path": str(folder)}, overrides)
    masks = MaskFolders(local_folder(locate(predictions)), settings)
    say(*masks.notes)
    scores = score_table(
        [
            {"split": "test", "seed": None} | names | row
            for names, prediction, label in masks
            for row in score_image(prediction, label, masks.classes)
        ]
    )
    print_scores(scores, per_volume=bool(settings.volume), console=console)
    if out:
        write_scores(scores, locate(out))
    return scores
