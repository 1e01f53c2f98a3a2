"""The tasks, and the score that each one's runs are chosen by."""

from typing import Literal, NamedTuple

TaskName = Literal["segmentation", "detection", "classification"]


class Headline(NamedTuple):
    key: str
    title: str

    @property
    def column(self) -> str:
        """Its name in the table of trials."""
        return f"val_{self.key}"


HEADLINES: dict[TaskName, Headline] = {
    "segmentation": Headline("dice", "Dice"),
    "detection": Headline("map", "mAP"),
    "classification": Headline("auc", "AUC"),
}

PRESETS: dict[TaskName, str] = {
    "segmentation": "auto",
    "detection": "lesion-detection",
    "classification": "classification",
}
"""Where a search of each task starts."""

# A task's first architecture is its default. Segmentation takes any that is not listed for another.
ARCHITECTURES: dict[TaskName, tuple[str, ...]] = {
    "segmentation": ("unet",),
    "detection": ("fcos",),
    "classification": ("classifier", "discriminator"),
}


def task_of_architecture(arch: str) -> TaskName:
    return next((task for task, known in ARCHITECTURES.items() if arch.lower() in known), "segmentation")
