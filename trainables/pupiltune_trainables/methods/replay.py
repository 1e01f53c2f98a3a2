"""A network's passes as CUDA graphs. Launching its thousand kernels one by one takes longer than running them."""

import gc
import warnings
from collections.abc import Callable
from typing import Self

import torch
from torch import Tensor, nn

from pupiltune_trainables.hardware import Hardware

_MOST_COMPILED = 64  # a search has three graphs for each batch size and network


def _waits(work: Callable[[], object]) -> bool:
    with warnings.catch_warnings(record=True, action="always") as caught:
        torch.cuda.set_sync_debug_mode("warn")
        try:
            work()
        finally:
            torch.cuda.set_sync_debug_mode("default")
    return any("called a synchronizing" in str(warning.message) for warning in caught)


class _Recording:
    """Both passes for one shape of batch. Each replay overwrites the outputs and gradients of the last."""

    def __init__(
        self,
        forward: Callable[[Tensor], Tensor],
        network: nn.Module,
        images: Tensor,
        stream: torch.cuda.Stream,
    ) -> None:
        self._images, self._forward, self._backward = images, torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._forward, stream=stream):
            outputs = forward(images)
        self._outputs, self._learns = outputs.detach(), outputs.requires_grad
        if self._learns:
            self._pull = torch.empty_like(outputs)
            with torch.cuda.graph(self._backward, self._forward.pool(), stream):
                outputs.backward(self._pull)
            self._gradients = [(weight, weight.grad) for weight in network.parameters()]
            network.zero_grad()

    @classmethod
    def of(
        cls,
        forward: Callable[[Tensor], Tensor],
        network: nn.Module,
        images: Tensor,
        stream: torch.cuda.Stream,
    ) -> Self | None:
        """None for a network that makes the host wait, which no graph can hold. Leaves the network as it was."""
        images, buffers = images.clone(), [buffer.clone() for buffer in network.buffers()]

        def rehearse() -> None:
            if (outputs := forward(images)).requires_grad:
                outputs.backward(torch.ones_like(outputs))
                network.zero_grad()

        gc.collect()  # an earlier run's graphs hold memory, and must not be freed amid a recording
        torch.cuda.synchronize()
        with torch.random.fork_rng([images.device]), torch.autocast(images.device.type, enabled=False):
            with torch.cuda.stream(stream):
                rehearse()  # compiles, and picks kernels
                waits = _waits(rehearse)
            torch.cuda.synchronize()
            recording = None if waits else cls(forward, network, images, stream)
        for buffer, before in zip(network.buffers(), buffers, strict=True):
            buffer.copy_(before)
        return recording

    def __call__(self, images: Tensor) -> Tensor:
        self._images.copy_(images)
        self._forward.replay()
        outputs = self._outputs.detach()
        if self._learns:
            outputs.requires_grad_().register_hook(self._learn)
        return outputs

    def _learn(self, pull: Tensor) -> None:
        self._pull.copy_(pull)
        self._backward.replay()
        for weight, gradient in self._gradients:
            weight.grad = gradient


class Replayed(nn.Module):
    """For a network that is called once in a step, without hooks, on images that need no gradient.

    No setting but the network and the batch's shape is in its graphs, so a later trial does not compile again.
    """

    def __init__(self, network: nn.Module, hardware: Hardware, *, compiled: bool) -> None:
        super().__init__()
        self.network, self._autocast = network, hardware.autocast
        self._run = torch.compile(network.forward, dynamic=False) if compiled else network.forward
        # Its own, as dropping a graph frees the cuBLAS workspace of every graph from the same stream.
        self._stream = torch.cuda.Stream(hardware.device)
        self._recorded_for: object = None
        self.recording: _Recording | None = None

    def forward(self, images: Tensor) -> Tensor:
        if (case := (images.shape, self.network.training, torch.is_grad_enabled())) != self._recorded_for:
            self.recording = None
            with torch._dynamo.config.patch(recompile_limit=_MOST_COMPILED):
                self.recording = _Recording.of(self._passed, self.network, images, self._stream)
            self._recorded_for = case
        return (self.recording or self._passed)(images)

    def _passed(self, images: Tensor) -> Tensor:
        with self._autocast(cached=False):  # a cached copy of a weight would never be brought up to date
            return self._run(images)
