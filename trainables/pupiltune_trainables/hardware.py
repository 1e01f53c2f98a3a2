"""The device, precision and threads that a run gets."""

import ctypes
import platform
from dataclasses import dataclass

import torch

from pupiltune_spaces.config import TrainSettings


def has_fast_bf16(device: torch.device) -> bool:
    """Without these instructions bf16 is emulated, and slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def _keep_freed_memory() -> None:
    """glibc unmaps each large tensor when it is freed, so every step would fault its pages in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, -1)
        mallopt(mmap_max, 0)


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bf16: bool
    threads: int

    @classmethod
    def claim(cls, train: TrainSettings, *, gpu: bool, threads: int) -> "Hardware":
        """Sets this process up for training."""
        device = torch.device("cuda", torch.cuda.current_device()) if gpu else torch.device("cpu")
        torch.set_num_threads(threads)
        if gpu:
            torch.backends.cudnn.benchmark = True
        else:
            _keep_freed_memory()
        bf16 = has_fast_bf16(device) if train.precision == "auto" else train.precision == "bf16"
        return cls(device, bf16, threads)

    @property
    def is_gpu(self) -> bool:
        return self.device.type == "cuda"

    def autocast(self, *, cached: bool = True) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self.bf16, cached)

    def __str__(self) -> str:
        precision = "bf16" if self.bf16 else "fp32"
        if self.is_gpu:
            return f"{torch.cuda.get_device_name(self.device)}, {precision}"
        instructions = torch.backends.cpu.get_cpu_capability()
        return f"{platform.machine()} CPU ({instructions}), threads: {self.threads}, {precision}"
