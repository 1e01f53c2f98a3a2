"""Any timm model as a classifier: pooled features, a hidden layer if asked for, and the classes."""

import timm
from torch import Tensor, nn

from pupiltune_trainables.models.encoders import normalization_of


class Classifier(nn.Module):
    def __init__(
        self, encoder: str, classes: int, *, pretrained: bool, hidden: int = 0, **options: object
    ) -> None:
        super().__init__()
        self.encoder = timm.create_model(encoder, pretrained, num_classes=0, **options)  # type: ignore[arg-type]
        self.normalization = normalization_of(self.encoder)
        features: int = self.encoder.head_hidden_size  # type: ignore[assignment]
        self.hidden = nn.Sequential(nn.Linear(features, hidden), nn.ReLU()) if hidden else nn.Identity()
        self.head = nn.Linear(hidden or features, classes)

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.hidden(self.encoder(images)))
