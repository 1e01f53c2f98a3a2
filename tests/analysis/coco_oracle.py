"""pycocotools' scores for simulated boxes."""

import contextlib
import io

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval


def _annotations(images):
    return [
        {"image_id": image, "category_id": int(index), "bbox": [x0, y0, x1 - x0, y1 - y0]}
        | ({"area": 1, "iscrowd": 0} if boxes.confidences is None else {"score": boxes.confidences[place]})
        for image, boxes in enumerate(images)
        for place, ((x0, y0, x1, y1), index) in enumerate(zip(boxes.corners.tolist(), boxes.ids, strict=True))
    ]


def coco_scores(truths, predictions, known):
    """mAP, AP50 and AR over the first `known` classes, and the AP of each that a label shows."""
    with contextlib.redirect_stdout(io.StringIO()):
        labels = COCO()
        labels.dataset = {
            "info": {},
            "images": [{"id": image} for image in range(len(truths))],
            "categories": [{"id": index} for index in range(known)],
            "annotations": [box | {"id": number} for number, box in enumerate(_annotations(truths), 1)],
        }
        labels.createIndex()
        judge = COCOeval(labels, labels.loadRes(_annotations(predictions)), "bbox")
        # Only the range of all areas is asked for, which spares it three quarters of its work.
        judge.params.areaRng = judge.params.areaRng[:1]
        judge.params.areaRngLbl = judge.params.areaRngLbl[:1]
        judge.evaluate()
        judge.accumulate()
        judge.summarize()
    by_class = np.mean(judge.eval["precision"][:, :, :, 0, -1], axis=(0, 1))
    overall = {"map": judge.stats[0], "ap50": judge.stats[1], "ar": judge.stats[8]}
    return overall, {index: ap for index, ap in enumerate(by_class) if ap >= 0}
