"""The `method` keys. They stand apart from the method, so that checking a config needs no torch."""

from pydantic import Field

import pupiltune


class CrossPseudoSettings(pupiltune.MethodSettings):
    implementation = "cross_pseudo.method:CrossPseudo"

    weight: float = Field(default=0.3, ge=0, alias="lambda")
    ramp: float = Field(default=0.25, gt=0, le=1)
    """The fraction of the run over which λ grows from 0."""

    def unlabeled_count(self, batch_size: int) -> int:
        return batch_size // 2

    @property
    def warm_up(self) -> float:
        return self.ramp
