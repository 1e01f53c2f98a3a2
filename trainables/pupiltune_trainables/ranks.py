"""What the workers of one run share. Without a process group there is one worker, and nothing to share."""

from typing import TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

Item = TypeVar("Item")


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def world_size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def own_share(count: int) -> slice:
    """This worker's part of `count` items. Parts differ by at most one."""
    return slice(count * rank() // world_size(), count * (rank() + 1) // world_size())


def global_sum(part: Tensor) -> Tensor:
    """A differentiable all-reduce, for a loss that all workers then compute alike.

    Each worker's gradient counts `world_size` times, which undoes the averaging of DistributedDataParallel.
    """
    if world_size() == 1:
        return part
    total = part.detach().clone()
    dist.all_reduce(total)
    return total + world_size() * (part - part.detach())


def whole(share: Tensor, count: int) -> Tensor:
    """All `count` items, from each worker's `own_share` of them."""
    if world_size() == 1:
        return share
    items = share.new_zeros((count, *share.shape[1:]))
    items[own_share(count)] = share
    dist.all_reduce(items)
    return items


def gathered(items: list[Item]) -> list[Item]:
    """Every worker's items, in the order of their ranks."""
    if world_size() == 1:
        return items
    parts: list[list[Item]] = [[] for _ in range(world_size())]
    dist.all_gather_object(parts, items)
    return [item for part in parts for item in part]


def share_buffers(network: nn.Module) -> None:
    """CPU workers keep their own BatchNorm statistics; the first worker's are the ones saved and scored."""
    if world_size() > 1:
        for buffer in network.buffers():
            dist.broadcast(buffer, src=0)


def with_global_batch_norm(network: nn.Module, device: torch.device) -> nn.Module:
    if world_size() == 1 or device.type != "cuda":
        return network
    # timm's converter, unlike torch's, keeps the activation that some encoders fold into their BatchNorm.
    from timm.layers import convert_sync_batchnorm

    return convert_sync_batchnorm(network)


def data_parallel(network: nn.Module) -> nn.Module:
    if world_size() == 1:
        return network
    # Some encoders carry layers that their decoder never reaches. Looking for them also keeps the
    # gradient buckets in one order, so that a resumed run sums them as the unbroken one did.
    return DistributedDataParallel(network, broadcast_buffers=False, find_unused_parameters=True)
