"""The `method` keys. A method's settings need no torch, and name the class that trains."""

import pkgutil
from typing import Any, ClassVar, Literal

from pydantic import Field, field_validator

from pupiltune_spaces.errors import suggest
from pupiltune_spaces.settings import Settings


class MethodSettings(Settings):
    implementation: ClassVar[str]
    """The method's class, as `module:Class`."""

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


class SupervisedSettings(MethodSettings):
    implementation = "pupiltune_trainables.methods.supervised:Supervised"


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


class TeacherSettings(MethodSettings):
    """A method in which the running mean of the student teaches it on unlabelled frames."""

    weight: float = Field(default=0.1, ge=0, alias="lambda")
    alpha: float = Field(default=0.995, ge=0, lt=1)
    wait: float = Field(default=1 / 16, ge=0, lt=1)
    ramp: float = Field(default=1 / 40, ge=0, le=1)
    unlabeled_share: float = Field(default=0.5, gt=0, lt=1)

    def unlabeled_count(self, batch_size: int) -> int:
        return max(1, int(batch_size * self.unlabeled_share))

    @property
    def warm_up(self) -> float:
        return self.wait + self.ramp


class MeanTeacherSettings(TeacherSettings):
    implementation = "pupiltune_trainables.methods.mean_teacher:MeanTeacher"

    noise: NoiseSettings = Field(default_factory=NoiseSettings)

    def in_effect(self) -> dict[str, Any]:
        return super().in_effect() | {"noise": self.noise.in_effect()}


class WeakToStrongSettings(TeacherSettings):
    implementation = "pupiltune_trainables.methods.weak_to_strong:WeakToStrong"

    weight: float = Field(default=1.0, ge=0, alias="lambda")
    alpha: float = Field(default=0.99, ge=0, lt=1)
    wait: float = Field(default=0.2, ge=0, lt=1)
    ramp: float = Field(default=0.0, ge=0, le=1)
    threshold: float = Field(default=0.9, ge=0, lt=1)
    """The teacher's least confidence in a pixel that the student learns."""
    color: float = Field(default=0.5, ge=0, le=1)
    """The strength of the colour changes on unlabelled frames."""
    blur: float = Field(default=0.5, ge=0, le=1)
    """The chance that an unlabelled frame is blurred."""
    cutmix: float = Field(default=0.5, ge=0, le=1)
    """The chance that an unlabelled frame takes a box from another."""
    paste: float = Field(default=0.0, ge=0, le=1)
    """The chance that a labelled frame takes a box from an unlabelled one, and the reverse."""
    feature_dropout: float = Field(default=0.0, ge=0, lt=1)
    """The share of the encoder's channels that the student loses on unlabelled frames."""


METHODS: dict[str, type[MethodSettings]] = {
    "supervised": SupervisedSettings,
    "mean-teacher": MeanTeacherSettings,
    "weak-to-strong": WeakToStrongSettings,
}


def settings_class(name: str) -> type[MethodSettings]:
    """The settings of a built-in method, or of a user's own, named as `module:SettingsClass`."""
    if name in METHODS:
        return METHODS[name]
    if ":" not in name:
        raise ValueError(f"there is no method {name!r}. {suggest(name, METHODS)}")
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise ValueError(f"{name} cannot be imported ({error}). Install its package") from None
    if not (isinstance(found, type) and issubclass(found, MethodSettings)):
        raise ValueError(f"{name} must be a subclass of pupiltune.MethodSettings")
    return found
