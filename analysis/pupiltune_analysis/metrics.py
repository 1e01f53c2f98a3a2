"""Each task's metrics, and the words in which tables and figures speak of them."""

from dataclasses import dataclass

from pupiltune_spaces.tasks import HEADLINES, TaskName

MACRO = None
"""Stands for all classes together wherever a class's name can."""


@dataclass(frozen=True)
class Metric:
    title: str
    decimals: int = 3
    higher_is_better: bool = True
    class_title: str | None = None
    """Its name for one class, if that is another."""

    def title_for(self, name: str | None) -> str:
        return self.title if name is MACRO else self.class_title or self.title


METRICS = {
    "dice": Metric("Dice"),
    "iou": Metric("IoU"),
    "hd95": Metric("HD95", 1, higher_is_better=False),
    "map": Metric("mAP", class_title="AP"),
    "ap50": Metric("AP50"),
    "ar": Metric("AR"),
    "precision": Metric("Precision"),
    "recall": Metric("Recall"),
    "f1": Metric("F1"),
    "unknown_recall": Metric("Unknowns found"),
    "unknown_as_known": Metric("Unknowns mislabelled", higher_is_better=False),
    "auc": Metric("AUC"),
    "accuracy": Metric("Accuracy"),
    "sensitivity": Metric("Sensitivity"),
    "specificity": Metric("Specificity"),
}
COUNTS = ("missed", "false")


@dataclass(frozen=True)
class Vocabulary:
    """A column of a table is a key of METRICS or one of COUNTS."""

    headline: str
    """The score that ranks, as a sentence names it."""
    views: dict[str, tuple[str, ...]]
    """The columns of each table, by what its caption calls them. The very first column is the headline."""
    brief: tuple[str, ...]
    """The columns where there is room for few."""
    by_tag: tuple[str, ...]
    overall: str
    """Stands for MACRO among the names of classes."""
    sample_score: str
    """What ranks single images."""
    group: str
    things: str
    """What is missed or false."""
    side_tests: str | None
    """What stands beside the verdict."""
    note: str
    """How to read its tables."""
    undefined: str
    """Why a set of scores can lack the headline, and the mend."""
    has_intervals: bool = False

    @property
    def columns(self) -> list[str]:
        return [column for view in self.views.values() for column in view]

    @property
    def metrics(self) -> list[str]:
        return [column for column in self.columns if column in METRICS]

    @property
    def heading(self) -> str:
        """The headline at the start of a line."""
        return self.headline.replace("macro", "Macro")

    def title(self, column: str) -> str:
        return {"missed": "Missed", "false": f"False {self.things}"}.get(column) or METRICS[column].title


VOCABULARIES: dict[TaskName, Vocabulary] = {
    "segmentation": Vocabulary(
        headline="macro Dice",
        views={"macro scores": ("dice", "iou", "hd95", *COUNTS)},
        brief=("dice", "hd95"),
        by_tag=("dice", "hd95", *COUNTS),
        overall="Macro",
        sample_score="Dice",
        group="video",
        things="structures",
        side_tests="The paired t, Wilcoxon's test and the effect size (Cohen's d_z)",
        note="HD95 is in pixels, and lower is better; a missed structure counts as Dice 0 and the image's diagonal. "
        "A false structure is one predicted where the label has none.",
        undefined="none of the scored labels shows a foreground class. "
        "Check that the masks hold class ids, and score a split that shows some.",
    ),
    "detection": Vocabulary(
        headline=HEADLINES["detection"].title,
        views={
            "average precision and recall": ("map", "ap50", "ar"),
            "boxes of confidence 0.3 or more": (
                *("precision", "recall", "f1", *COUNTS),
                *("unknown_recall", "unknown_as_known"),
            ),
        },
        brief=("map", "ar", "f1"),
        by_tag=("map", "ar", "precision", "recall", "f1", "false"),
        overall="Macro",
        sample_score="AP",
        group="group",
        things="boxes",
        side_tests=None,
        note="mAP and AR are COCO's, over IoU 0.5 to 0.95; the other scores take a box as right from an IoU of 0.5. "
        "Overall scores are means over the known classes, and counts are sums over them. A class with no "
        "confident box has precision 0.",
        undefined="none of the scored labels has a box of a known class. Score a split that has some.",
    ),
    "classification": Vocabulary(
        headline=HEADLINES["classification"].title,
        views={"scores": ("auc", "accuracy", "sensitivity", "specificity")},
        brief=("auc", "accuracy"),
        by_tag=("auc", "sensitivity", "specificity"),
        overall="All",
        sample_score="p(true class)",
        group="patient",
        things="images",
        side_tests="DeLong's test",
        note="Means over seeds. In brackets: 95 % intervals over patients and, if there are several, seeds.",
        undefined="all of the scored images are of one class. Score a split that has at least two.",
        has_intervals=True,
    ),
}
