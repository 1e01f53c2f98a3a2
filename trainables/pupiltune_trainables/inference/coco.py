"""Predictions as a COCO file, for an annotation tool."""

from typing import Any

from pupiltune_analysis.detection import CONFIDENT
from pupiltune_trainables.inference.model import Model


class CocoFile:
    def __init__(self, model: Model) -> None:
        self._categories = model.kind.categories(model.classes)
        self._images: list[dict[str, Any]] = []
        self._annotations: list[dict[str, Any]] = []

    def add(self, file: str, shape: tuple[int, int], annotations: list[dict[str, Any]]) -> None:
        image = len(self._images) + 1
        self._images.append({"id": image, "file_name": file, "height": shape[0], "width": shape[1]})
        for annotation in annotations:
            self._annotations.append({"id": len(self._annotations) + 1, "image_id": image} | annotation)

    def content(self) -> dict[str, Any]:
        return {
            "info": {"description": "Predicted by pupiltune. To be corrected before use as labels."},
            "licenses": [],
            "categories": [{"id": index, "name": name} for index, name in enumerate(self._categories, 1)],
            "images": self._images,
            "annotations": [one for one in self._annotations if one.get("score", 1) >= CONFIDENT],
        }

    def results(self) -> list[dict[str, Any]]:
        """Every box, however unsure, in the form that COCO's evaluation takes."""
        return [
            one
            | {
                "file_name": self._images[one["image_id"] - 1]["file_name"],
                "category_name": self._categories[one["category_id"] - 1],
            }
            for one in self._annotations
        ]
