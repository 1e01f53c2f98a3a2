"""The `method` keys. A method's settings need no torch, and name the class that trains."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, field_validator

from pupiltune_spaces.errors import suggest
from pupiltune_spaces.plugins import users_class
from pupiltune_spaces.settings import Settings
from pupiltune_spaces.tasks import TaskName


class MethodSettings(Settings):
    implementation: ClassVar[str]
    """The method's class, as `module:Class`."""
    architecture: ClassVar[str | None] = None
    """The only `model.arch` that it trains, if it has one."""

    name: str

    def unlabeled_count(self, batch_size: int) -> int:
        """How many frames of a batch are unlabelled."""
        return 0

    @property
    def warm_up(self) -> float:
        """The fraction of a run that passes before these settings are in full force."""
        return 0.0

    def in_effect(self) -> dict[str, Any]:
        """The settings without those that cannot change the result."""
        return self.model_dump(mode="json")

    def earlier_runs(self) -> dict[str, dict[str, Any]]:
        """The runs that must be trained first, by role. Each is this run with another `method` section."""
        return {}

    def standing_alone(self) -> Self:
        """The nearest settings that need no earlier runs, to time a step with."""
        return self

    def keys_needing_unknowns(self) -> list[str]:
        """Those that are on, and make no sense without `data.unknown`."""
        return []


class SupervisedSettings(MethodSettings):
    implementation = "pupiltune_trainables.methods.supervised:Supervised"


class SupervisedBoxSettings(SupervisedSettings):
    unknown_labels: bool = False
    """Also learn the boxes of `data.unknown`, as one class. Otherwise they count neither for nor against."""

    def keys_needing_unknowns(self) -> list[str]:
        return ["unknown_labels"] if self.unknown_labels else []


class NoiseSettings(Settings):
    type: Literal["none", "gaussian", "blur", "impulse"] = "gaussian"
    side: Literal["student", "teacher"] = "student"
    sigma: float = Field(default=15.0, gt=0)
    kernel: int = Field(default=5, ge=3)
    fraction: float = Field(default=0.03, gt=0, le=1)

    @field_validator("kernel")
    @classmethod
    def _is_odd(cls, kernel: int) -> int:
        if kernel % 2 == 0:
            raise ValueError("a blur kernel must be odd, such as 3, 5 or 7")
        return kernel

    def in_effect(self) -> dict[str, Any]:
        severity = {"gaussian": "sigma", "blur": "kernel", "impulse": "fraction"}.get(self.type)
        return self.model_dump(include={"type", "side", severity} if severity else {"type"})


class SemiSupervisedSettings(MethodSettings):
    unlabeled_share: float = Field(default=0.5, gt=0, lt=1)

    def unlabeled_count(self, batch_size: int) -> int:
        return max(1, int(batch_size * self.unlabeled_share))


class TeacherSettings(SemiSupervisedSettings):
    """A method in which the running mean of the student teaches it on unlabelled frames."""

    weight: float = Field(default=0.1, ge=0, alias="lambda")
    alpha: float = Field(default=0.995, ge=0, lt=1)
    wait: float = Field(default=1 / 16, ge=0, lt=1)
    ramp: float = Field(default=1 / 40, ge=0, le=1)

    @property
    def warm_up(self) -> float:
        return self.wait + self.ramp


class MeanTeacherSettings(TeacherSettings):
    implementation = "pupiltune_trainables.methods.mean_teacher:MeanTeacher"

    noise: NoiseSettings = Field(default_factory=NoiseSettings)

    def in_effect(self) -> dict[str, Any]:
        return super().in_effect() | {"noise": self.noise.in_effect()}


class PseudoLabelSettings(TeacherSettings):
    implementation = "pupiltune_trainables.methods.pseudo_labeling:PseudoLabeling"

    weight: float = Field(default=1.0, ge=0, alias="lambda")
    alpha: float = Field(default=0.99, ge=0, lt=1)
    wait: float = Field(default=0.2, ge=0, lt=1)
    ramp: float = Field(default=0.0, ge=0, le=1)
    threshold: float = Field(default=0.9, ge=0, lt=1)
    """The teacher's least confidence in what the student learns."""
    color: float = Field(default=0.5, ge=0, le=1)
    """The strength of the colour changes on unlabelled frames."""
    blur: float = Field(default=0.5, ge=0, le=1)
    """The chance that an unlabelled frame is blurred."""


class WeakToStrongSettings(PseudoLabelSettings):
    implementation = "pupiltune_trainables.methods.weak_to_strong:WeakToStrong"

    cutmix: float = Field(default=0.5, ge=0, le=1)
    """The chance that an unlabelled frame takes a box from another."""
    paste: float = Field(default=0.0, ge=0, le=1)
    """The chance that a labelled frame takes a box from an unlabelled one, and the reverse."""
    feature_dropout: float = Field(default=0.0, ge=0, lt=1)
    """The share of the encoder's channels that the student loses on unlabelled frames."""


BACKGROUND_SCORE = 0.3


class BoxTeacherSettings(PseudoLabelSettings):
    implementation = "pupiltune_trainables.methods.box_teacher:BoxTeacher"

    threshold: float = Field(default=0.5, ge=0, lt=1)
    background: float = Field(default=BACKGROUND_SCORE, ge=0, lt=1)
    """Boxes under the threshold teach nothing down to this score, and are background below it."""
    embed: bool = False
    """Category Control Embed: blend labelled boxes into the unlabelled frames."""
    beta: float = Field(default=0.5, gt=0, le=1)
    """The labelled box's share in the blend."""
    crops: int = Field(default=2, ge=1, le=16)
    """How many are blended into each frame."""
    rarity: float = Field(default=1.0, ge=0, le=4)
    """A class is drawn in proportion to its number of boxes to the power of minus this."""
    fusion: bool = False
    """Merge an auxiliary detector's unknown objects with the teacher's boxes."""
    gamma: float = Field(default=1.5, ge=0)
    """An unknown object replaces a box of class i from a confidence of exp(γ·(AP_i − 1))."""
    unknown_threshold: float = Field(default=0.6, ge=0, lt=1)
    """The auxiliary detector's least confidence in an unknown object."""

    def in_effect(self) -> dict[str, Any]:
        switched = [(self.embed, ("beta", "crops", "rarity")), (self.fusion, ("gamma", "unknown_threshold"))]
        return self.model_dump(mode="json", exclude={key for on, keys in switched if not on for key in keys})

    def earlier_runs(self) -> dict[str, dict[str, Any]]:
        runs: dict[str, dict[str, Any]] = {
            "supervised teacher": {"name": "supervised"},
            "unknown-object detector": {"name": "supervised", "unknown_labels": True},
        }
        return runs if self.fusion else {}

    def standing_alone(self) -> Self:
        return self.model_copy(update={"fusion": False})

    def keys_needing_unknowns(self) -> list[str]:
        return ["fusion"] if self.fusion else []


class GanSettings(SemiSupervisedSettings):
    implementation = "pupiltune_trainables.methods.gan:Gan"
    architecture = "discriminator"

    weight: float = Field(default=1.0, ge=0, alias="lambda")
    """Of telling real from generated, beside the classes."""
    feature_matching: float = Field(default=0.0, ge=0, le=1)
    """The share of the generator's loss that matches mean features. The rest fools the discriminator."""
    generator_width: int = Field(default=32, ge=1)
    """The channels before its last layer. Each earlier layer has twice as many."""
    generator_lr_scale: float = Field(default=1.0, gt=0)
    """The generator's learning rate, as a multiple of `optimizer.lr`."""


METHODS: dict[TaskName, dict[str, type[MethodSettings]]] = {
    "segmentation": {
        "supervised": SupervisedSettings,
        "mean-teacher": MeanTeacherSettings,
        "weak-to-strong": WeakToStrongSettings,
    },
    "detection": {"supervised": SupervisedBoxSettings, "mean-teacher": BoxTeacherSettings},
    "classification": {
        "supervised": SupervisedSettings,
        "mean-teacher": MeanTeacherSettings,
        "weak-to-strong": PseudoLabelSettings,
        "gan": GanSettings,
    },
}
BUILT_IN = list({name: None for methods in METHODS.values() for name in methods})


def settings_class(name: str, task: TaskName) -> type[MethodSettings]:
    """The settings of a built-in method, or of a user's own, named as `module:SettingsClass`."""
    if name in METHODS[task]:
        return METHODS[task][name]
    if name in BUILT_IN:
        raise ValueError(
            f"{name} is no method for {task}. Change data.task, or take one of {', '.join(METHODS[task])}"
        )
    if ":" not in name:
        raise ValueError(f"there is no method {name!r}. {suggest(name, METHODS[task])}")
    return users_class(name, MethodSettings, "pupiltune.MethodSettings")
