"""The settings of one run. The defaults are those of Faraji et al., Transl Vis Sci Technol 2026."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveInt,
    SerializeAsAny,
    ValidationInfo,
    field_validator,
    model_validator,
)

from pupiltune_spaces.data import DataSettings
from pupiltune_spaces.files import dump_yaml, write_text
from pupiltune_spaces.keys import flatten, with_values
from pupiltune_spaces.methods import METHODS, MethodSettings, settings_class
from pupiltune_spaces.places import Place
from pupiltune_spaces.settings import Settings
from pupiltune_spaces.tasks import ARCHITECTURES, PRESETS, TaskName, task_of_architecture
from pupiltune_spaces.validation import validated

DEFAULT_METHOD = "mean-teacher"

# These say where and how a run is carried out, not what it learns.
EXECUTION_KEYS = ("workers", "device", "gpus", "threads", "graphs", "validations", "checkpoint_seconds")
_STRIDE = 32
_WITHOUT_ENCODER = ("discriminator", "plain-unet")


class ModelSettings(Settings):
    arch: str = "unet"
    encoder: str = "resnet50"
    pretrained: bool = True
    options: dict[str, Any] = {}
    """Further arguments of the architecture, such as `decoder_channels`."""
    start_from: str | None = None
    """The folder of an earlier run or search, whose weights take the place of the pretrained and random ones."""

    @property
    def is_users_own(self) -> bool:
        return ":" in self.arch

    @property
    def fetches_encoder(self) -> bool:
        has_published = not self.is_users_own and self.arch.lower() not in _WITHOUT_ENCODER
        return self.pretrained and has_published and not self.start_from

    def __hash__(self) -> int:
        return hash(self.model_dump_json())


class OptimizerSettings(Settings):
    name: Literal["sgd", "adamw"] = "sgd"
    lr: float = Field(default=0.01, gt=0)
    momentum: float = Field(default=0.9, ge=0, lt=1)
    weight_decay: float = Field(default=1e-4, ge=0)
    decay_power: float = Field(default=0.9, ge=0)
    encoder_lr_scale: float = Field(default=1.0, ge=0)
    """The encoder's learning rate, as a multiple of `lr`."""


class AugmentSettings(Settings):
    flips: bool = True
    quarter_turns: bool = True
    rotation: float = Field(default=0.0, ge=0, le=180)
    """The largest turn either way, in degrees."""
    scale: float = Field(default=1.0, ge=1, le=4)
    """Frames are enlarged or reduced by up to this factor."""
    crop: float = Field(default=1.0, gt=0, le=1)
    """The share of a frame's height and width that is trained on."""
    rare_classes: float = Field(default=0.0, ge=0, le=1)
    """The share of frames and crops that are chosen for a class, each class as often as any other."""
    color: float = Field(default=0.0, ge=0, le=1)
    """The strength of the colour changes on labelled frames."""
    albumentations: list[dict[str, Any]] = []

    def crop_shape(self, shape: tuple[int, ...]) -> tuple[int, int]:
        """Rounded to what an encoder can halve five times."""
        height, width = (
            side if self.crop == 1 else min(side, _STRIDE * max(1, round(side * self.crop / _STRIDE)))
            for side in shape
        )
        return height, width


class ScoringSettings(Settings):
    network: Literal["student", "teacher"] = "student"
    """Which is scored and saved. A method without a teacher gets one: the running mean of its weights."""
    flips: bool = False
    """Average the predictions for a frame and its three mirror images."""
    largest_region: bool = False
    """Keep only the largest connected region that is not background, in predictions and in pseudo-labels."""


class TrainSettings(Settings):
    steps: PositiveInt = 40_000
    batch_size: PositiveInt = 24
    seed: NonNegativeInt = Field(default=0, lt=2**31)
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    workers: PositiveInt = 1
    device: Literal["auto", "cpu", "cuda"] = "auto"
    gpus: float = Field(default=1.0, gt=0, le=1)
    threads: PositiveInt | None = None
    graphs: Literal["none", "plain", "compiled"] = "none"
    validations: PositiveInt | None = None
    checkpoint_seconds: float = Field(default=60.0, ge=0)

    @property
    def validation_steps(self) -> set[int]:
        """Evenly spread, the last step included. By default they fall on a search's rungs."""
        count = self.validations or 4 * min(5, 1 + self.steps // 2000)
        return {-(-self.steps * index // count) for index in range(1, count + 1)}

    @model_validator(mode="after")
    def _workers_have_whole_gpus(self) -> Self:
        if self.workers > 1 and self.gpus < 1:
            raise ValueError(f"gpus is {self.gpus}, but a run's workers cannot share a GPU. Set train.gpus=1")
        return self


class Config(Settings):
    format: Literal[1] = 1
    data: DataSettings = Field(default_factory=DataSettings)
    model: ModelSettings = Field(default_factory=ModelSettings)
    method: SerializeAsAny[MethodSettings] = Field(default={}, validate_default=True)
    optimizer: OptimizerSettings = Field(default_factory=OptimizerSettings)
    augment: AugmentSettings = Field(default_factory=AugmentSettings)
    scoring: ScoringSettings = Field(default_factory=ScoringSettings)
    train: TrainSettings = Field(default_factory=TrainSettings)

    @model_validator(mode="before")
    @classmethod
    def _has_its_tasks_network(cls, content: Any) -> Any:
        values = flatten(content) if isinstance(content, dict) else {}
        if "data.task" not in values or "model.arch" in values or values.get("model"):
            return content
        task = task_in(content)
        arch = METHODS[task].get(method_of(content), MethodSettings).architecture or ARCHITECTURES[task][0]
        return with_values(content, {"model.arch": arch})

    @field_validator("method", mode="before")
    @classmethod
    def _is_the_named_method(cls, method: Any, others: ValidationInfo) -> Any:
        if isinstance(method, str):
            raise ValueError(f"method is a section. Write method.name={method}")
        if not isinstance(method, dict):
            return method
        method = {"name": DEFAULT_METHOD} | method
        task = others.data["data"].task if "data" in others.data else next(iter(METHODS))
        settings = settings_class(name := str(method["name"] or ""), task)
        for other, methods in METHODS.items():
            if name in methods and (
                keys := set(method) & set(methods[name].key_names()) - set(settings.key_names())
            ):
                raise ValueError(
                    f"{name} has method.{min(keys)} for {other}, but data.task is {task}. "
                    f"Remove the key, or start from the preset {PRESETS[task]}"
                )
        return settings.model_validate(method)

    @model_validator(mode="after")
    def _suits_the_task(self) -> Self:
        task, arch, method = self.data.task, self.model.arch, self.method
        wanted, unknowns = method.architecture, method.keys_needing_unknowns()
        faults = {
            f"model.arch={arch} is no network for {task}. Set it to {ARCHITECTURES[task][0]}, or change data.task": (
                not self.model.is_users_own and task_of_architecture(arch) != task
            ),
            f"{method.name} trains its own network, not model.arch={arch}. Set it to {wanted}": (
                wanted and arch.lower() != wanted
            ),
            f"scoring.largest_region is for segmentation, not {task}. Set it to false": (
                self.scoring.largest_region and task != "segmentation"
            ),
            "scoring.flips cannot average boxes. Set it to false": self.scoring.flips and task == "detection",
            f"method.{''.join(unknowns)} needs classes to hold out. Name them in data.unknown": (
                unknowns and not self.data.unknown
            ),
        }
        if found := [fault for fault, holds in faults.items() if holds]:
            raise ValueError(found[0])
        return self

    def earlier_runs(self) -> dict[str, "Config"]:
        """By role, the runs that this one learns from."""
        return {role: self.changed({"method": method}) for role, method in self.method.earlier_runs().items()}

    @property
    def runs_needed(self) -> int:
        """At most, since several runs may share their earlier ones."""
        return 1 + len(self.method.earlier_runs())

    @property
    def batch_counts(self) -> tuple[int, int]:
        """The labelled and the unlabelled frames of a global batch."""
        unlabeled = self.method.unlabeled_count(self.train.batch_size)
        return self.train.batch_size - unlabeled, unlabeled

    @property
    def smallest_share(self) -> int:
        """The fewest frames that any worker puts through a network at once."""
        labeled, unlabeled = self.batch_counts
        return min(labeled, unlabeled or labeled) // self.train.workers

    def content(self) -> dict[str, Any]:
        return self.model_dump(mode="json", include=set(Config.model_fields))

    def changed(self, values: Mapping[str, Any], source: str = "The config") -> "Config":
        """A config with the dotted keys set."""
        return validated(Config, overridden(self.content(), values), source)

    def write(self, path: Place) -> None:
        write_text(path, dump_yaml(self.content()))


def applies_to(method: str, key: str, own_method: str, task: TaskName) -> bool:
    """False for a key that `method` lacks and the study's own, or a built-in one, has.

    A misspelt key or method applies, and so is reported when the config is validated.
    """
    section, name, *_ = f"{key}.".split(".")
    try:
        if section != "method" or name in settings_class(method, task).key_names():
            return True
        return not any(
            name in settings_class(other, task).key_names() for other in (own_method, *METHODS[task])
        )
    except ValueError:
        return True


def method_of(content: Mapping[str, Any]) -> str:
    method = content.get("method")
    return str(method.get("name", DEFAULT_METHOD)) if isinstance(method, dict) else DEFAULT_METHOD


def task_in(content: Mapping[str, Any]) -> TaskName:
    """A misspelt task is reported when the config is validated."""
    task = data.get("task") if isinstance(data := content.get("data"), dict) else None
    return next((known for known in METHODS if known == task), "segmentation")


def overridden(content: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """Sets dotted keys. A change of method leaves behind the settings that the new one lacks."""
    method = content.get("method")
    if isinstance(name := values.get("method.name"), str) and isinstance(method, dict):
        kept = {
            key: method[key]
            for key in method
            if applies_to(name, f"method.{key}", method_of(content), task_in(content))
        }
        content = {**content, "method": kept}
    return with_values(content, values)
