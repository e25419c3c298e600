"""The leaf model in PyTorch, from pixels to probabilities. It is imported only to export it or to run it on CUDA.

The code is traced for ONNX, so it never branches on a tensor's value or size. Images are `(batch, height, width, 3)`,
from 0 to 255.
"""
