"""The semi-supervised GAN: a classifier whose features must also tell real frames from generated ones.

After doi 10.21037/atm-20-7436 (Ann Transl Med 2021), with the feature matching of Salimans et al. (NeurIPS 2016).
"""

from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from pupiltune_analysis.results import Generated
from pupiltune_spaces.methods import GanSettings
from pupiltune_trainables import ranks
from pupiltune_trainables.data.feed import as_input, on_device
from pupiltune_trainables.methods.base import Method
from pupiltune_trainables.models.gan import FEATURES, NOISE, Generator
from pupiltune_trainables.models.network import encoder_of
from pupiltune_trainables.tasks.categorical import global_mean

_SHOWN, _PLOTTED = 36, 200


class Gan(Method):
    def __init__(self, *context: Any) -> None:
        super().__init__(*context)
        self.settings = settings = cast(GanSettings, self.config.method)
        torch.manual_seed(int(self.feed.random("generator", 0).integers(2**63)))
        generator = Generator(self.config.data.shape, settings.generator_width)
        self._generate = self.add_network("generator", generator, lr_scale=settings.generator_lr_scale)
        self._judge = self.add_network("realness", nn.Linear(FEATURES, 1))
        self.generator, self.realness = self.further_networks.values()

    def loss(self, step: int) -> Tensor:
        """Both networks move in one step, from one pass of the generated frames through the discriminator."""
        (images, labels), real, count = (
            self.feed.labeled(step),
            self.feed.unlabeled(step),
            self.feed.unlabeled_count,
        )
        generated = self._generate(self._noise(count, step)[ranks.own_share(count)])
        shown = generated.detach().requires_grad_()
        logits, real_features = self._with_features(self.student, torch.cat([images, real]))
        real_features, false_features = (
            real_features[len(images) :],
            self._with_features(self.network, shown)[1],
        )
        on_real, on_false = self._judge(torch.cat([real_features, false_features])).float().chunk(2)
        supervised = self.task.supervised_loss(logits[: len(images)], labels)
        telling = global_mean(softplus(-on_real) + softplus(on_false))
        forging = self._generators_loss(real_features.detach(), false_features)
        self.readings |= {
            f"loss/{name}": loss.detach()
            for name, loss in [("supervised", supervised), ("discriminator", telling), ("generator", forging)]
        }
        # The generator's loss reaches it through the frames alone, and leaves the discriminator as it is.
        (pull,) = torch.autograd.grad(forging, shown, retain_graph=True)
        return supervised + self.settings.weight * telling + ((generated - generated.detach()) * pull).sum()

    def _generators_loss(self, real_features: Tensor, false_features: Tensor) -> Tensor:
        gap = (
            ranks.global_sum((real_features.float() - false_features.float()).sum(0))
            / self.feed.unlabeled_count
        )
        fooling, share = (
            global_mean(softplus(-self.realness(false_features).float())),
            self.settings.feature_matching,
        )
        return share * gap.square().mean() + (1 - share) * fooling

    @torch.no_grad()
    def generated(self) -> Generated:
        job = self.task.job
        assert job is not None
        val = job.selection().val
        rows = np.sort(self.feed.random("plotted", 0).permutation(val)[:_PLOTTED])
        real = as_input(on_device(job.dataset.images(rows), self.hardware.device))
        false = self.generator.eval()(self._noise(max(_SHOWN, len(rows)), self.config.train.steps))
        features = (
            self._with_features(self.model.eval(), images)[1].cpu().numpy() for images in (real, false)
        )
        return Generated(false[:_SHOWN].permute(0, 2, 3, 1).round().byte().cpu().numpy(), *features)

    def _noise(self, count: int, step: int) -> Tensor:
        return torch.randn(
            (count, NOISE), generator=self.feed.generator("noise", step), device=self.hardware.device
        )

    def _with_features(self, network: nn.Module, images: Tensor) -> tuple[Tensor, Tensor]:
        features: list[Tensor] = []
        with encoder_of(getattr(network, "module", network)).register_forward_hook(
            lambda _part, _images, found: features.append(found)
        ):
            return network(images), features[0]
