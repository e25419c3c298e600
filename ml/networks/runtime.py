"""Running networks: through ONNX Runtime on a CPU, and through PyTorch where CUDA is available."""

import logging
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

logger = logging.getLogger(__name__)

MOBILENET = "mobilenetv3_large_100.ra_in1k"
GPU_BATCH_SIZE = 64

Network = Callable[[np.ndarray], list[np.ndarray]]  # from uint8 pixels (batch, height, width, 3) to its outputs


class Runtime(StrEnum):
    """The values of the PyTorch runtimes are device names."""

    ONNX_RUNTIME = "onnxruntime"
    TORCH_CUDA = "cuda"
    TORCH_CPU = "cpu"  # runs the code of TORCH_CUDA with no GPU


def select_runtime() -> Runtime:
    """Call this only after a worker has forked: CUDA does not survive a fork."""
    if not Path("/dev/nvidiactl").exists():  # saves the import of PyTorch
        return Runtime.ONNX_RUNTIME
    import torch

    return Runtime.TORCH_CUDA if torch.cuda.is_available() else Runtime.ONNX_RUNTIME


def select_batch_size(cpu_batch_size: int) -> int:
    """Return the number of observations to encode in one call."""
    return cpu_batch_size if select_runtime() == Runtime.ONNX_RUNTIME else GPU_BATCH_SIZE


def create_session(content: bytes, thread_count: int = 1) -> InferenceSession:
    """Load the serialized ONNX model `content` on the CPU. A `thread_count` of 0 uses every core."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])


def load_onnx(content: bytes, thread_count: int = 1, runtime: Runtime | None = None) -> Network:
    """Return a function that runs the serialized ONNX model `content`, whose input `pixels` is a batch of one."""
    runtime = runtime or select_runtime()
    if runtime != Runtime.ONNX_RUNTIME:
        from ml.networks.interpreter import OnnxInterpreter, UnsupportedGraphError

        try:
            return OnnxInterpreter(content, runtime).run
        except UnsupportedGraphError as error:
            logger.warning("The network runs on the CPU: %s", error)
    session = create_session(content, thread_count)

    def run_network(pixels: np.ndarray) -> list[np.ndarray]:
        # One photo's activations fit the CPU cache, and a batch's do not.
        outputs = [session.run(None, {"pixels": photo[None]}) for photo in pixels]
        return [np.concatenate(output) for output in zip(*outputs, strict=True)]

    return run_network
