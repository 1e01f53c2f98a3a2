"""2-D NIfTI masks, as ITK-SNAP saves them for a picture."""

import numpy as np

from pupiltune_trainables.data.formats.masks import value_name
from pupiltune_trainables.data.formats.reading import optional, reading
from pupiltune_trainables.data.items import Label
from pupiltune_trainables.data.layers import Canvas, Layer

ENDINGS = {".nii", ".nii.gz"}


def read(label: Label, canvas: Canvas) -> list[Layer]:
    nibabel = optional("nibabel", "nifti", label.path)
    with reading(label.path, "2-D NIfTI masks"):
        volume = nibabel.load(label.path, mmap=False)
        width, height, *rest = volume.shape
        if any(side > 1 for side in rest):
            raise ValueError(f"it is a volume of {volume.shape}, and each slice must be a file of its own")
        canvas.check_size(height, width, label.path)
        # ITK keeps the picture's own grid, with x first. The affine only places that grid in the room.
        mask = np.asarray(volume.dataobj).reshape(width, height).T
        return canvas.mask_layers(mask, label.path, value_name)
