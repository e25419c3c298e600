"""PyTorch's device, numerical precision and micro-batch size."""

from collections.abc import Callable
from contextlib import AbstractContextManager

import torch


def select_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def use_mixed_precision(device: torch.device) -> AbstractContextManager[object]:
    """Return the autocast context for training.

    bfloat16 has the range of float32, so gradients need no scaling. GPUs before Ampere lack it, and use float32.
    """
    has_bfloat16 = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16)


def use_half_precision(device: torch.device) -> AbstractContextManager[object]:
    """Return the autocast context for encoding.

    CPUs and GPUs share cached features. bfloat16, which has fewer digits than float16, would change 2% of predictions.
    """
    return torch.autocast(device.type, torch.float16, enabled=device.type == "cuda")


class MicroBatcher:
    """Processes a batch in micro-batches. A GPU out-of-memory error halves their size, also for later batches."""

    def __init__(self, size: int = 256) -> None:
        self.size = size

    def map[T](
        self, process: Callable[[slice], T], batch_size: int, reset: Callable[[], object] = lambda: None
    ) -> list[T]:
        """Return the result of `process` for each micro-batch.

        After an out-of-memory error the batch restarts. `reset` then undoes the effects of its completed
        micro-batches, such as their gradients.
        """
        while True:
            try:
                return [process(slice(start, start + self.size)) for start in range(0, batch_size, self.size)]
            except torch.OutOfMemoryError:
                failed_size = min(self.size, batch_size)
                if failed_size == 1:
                    raise
                self.size = failed_size // 2
            reset()  # outside the handler, whose traceback still holds the tensors
            torch.cuda.empty_cache()
