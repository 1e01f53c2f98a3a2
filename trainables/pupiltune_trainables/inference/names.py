"""Which files `predict` writes, named from the folder that holds them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pupiltune_spaces.errors import InputError
from pupiltune_trainables.data.formats import images, video
from pupiltune_trainables.inference.sources import Source


@dataclass(frozen=True)
class Names:
    folder: Path
    file: Path | None
    """`--out`, if it names the one main result and not a folder."""
    task: str
    video_masks: bool
    with_coco: bool

    @classmethod
    def of(cls, out: Path, given: Path, sources: Sequence[Source], *wanted: Any) -> "Names":
        if out.is_dir() or out.suffix.lower() not in {*images.ENDINGS, *video.ENDINGS, ".csv", ".json"}:
            return cls(out, None, *wanted)
        if given.is_dir():
            raise InputError(f"{given} is a folder, so --out must be one too, and not {out}.")
        if out.suffix.lower() != (ending := ".mp4" if sources[0].is_video else ".png"):
            raise InputError(f"--out {out} must end in {ending} for {given}, or name a folder.")
        return cls(out.parent, out, *wanted)

    @property
    def image_masks(self) -> bool:
        return self.task == "segmentation"

    def mask(self, source: Source, frame: int = 0) -> str | None:
        if source.is_video:
            folder = f"{self.file.stem}-masks" if self.file else f"video-masks/{source.stem}"
            return f"{folder}/{frame:06}.png" if self.video_masks else None
        if not self.image_masks:
            return None
        return self.file.name if self.file else f"masks/{source.stem}.png"

    def overlay(self, source: Source) -> str:
        if not self.file:
            return f"overlays/{source.stem}{'.mp4' if source.is_video else '.jpg'}"
        return self.file.name if source.is_video or not self.image_masks else f"{self.file.stem}-overlay.jpg"

    def table(self, source: Source) -> str:
        if self.file:
            return f"{self.file.stem}.csv"
        return f"tables/{source.stem}.csv" if source.is_video else "images.csv"

    @property
    def coco(self) -> str | None:
        if not self.with_coco:
            return None
        return f"{self.file.stem}.json" if self.file else "annotations.json"

    @property
    def coco_results(self) -> str | None:
        if not (self.with_coco and self.task == "detection"):
            return None
        return f"{self.file.stem}-results.json" if self.file else "results.json"

    def all(self, sources: Sequence[Source]) -> list[str]:
        """Of a video's masks only the first, since their number is not known yet."""
        names = [name for one in sources for name in (self.mask(one), self.overlay(one), self.table(one))]
        return list(dict.fromkeys(filter(None, [*names, self.coco, self.coco_results])))
