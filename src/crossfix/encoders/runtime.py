"""Run a backbone: as int8 ONNX on a CPU, converted once and cached, or in PyTorch."""

import os
import shutil
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from crossfix.arrays import Floats
from crossfix.cache import cache_folder
from crossfix.choices import Runtime
from crossfix.encoders.checkpoint import Checkpoint
from crossfix.errors import ModelError

# ONNX Runtime reports to its maker unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

OutputType = Literal[
    "Pooled", "PatchValues", "EarlierPatchValues", "MiddlePatchValues", "ImageEmbedding"
]  # the classes of encoders.backbone
Network = Callable[..., Floats]

_CONVERSION = 2  # raise it when a converted graph would come out differently


def load(checkpoint: Checkpoint, output: OutputType, runtime: Runtime) -> Network:
    """Load a network as a function of its named inputs, which many threads may call at once."""
    if runtime == Runtime.AUTO:
        runtime = Runtime.CUDA if has_gpu() else Runtime.INT8
    if runtime == Runtime.CUDA and not has_gpu():
        raise ModelError("PyTorch finds no CUDA GPU: use the runtime auto.")
    if runtime == Runtime.INT8:
        network = _in_onnx(checkpoint, output)
    else:
        network = _in_torch(checkpoint, output, on_gpu=runtime == Runtime.CUDA)

    def run_checked(**inputs: NDArray[Any]) -> Floats:
        if not np.isfinite(features := network(**inputs)).all():
            raise ModelError(
                f"{checkpoint.name} gives features that are no numbers with the runtime {runtime}: "
                "check its weights, or use the runtime float32."
            )
        return features

    return run_checked


def has_gpu() -> bool:
    if not shutil.which("nvidia-smi"):  # spares everyone else the seconds that the import takes
        return False
    import torch

    return bool(torch.cuda.is_available())


def has_bfloat16() -> bool:
    """Tell whether the GPU has bfloat16. Float16 is never used, since DINOv3 overflows in it."""
    import torch

    return bool(torch.cuda.is_bf16_supported(including_emulation=False))


def _in_onnx(checkpoint: Checkpoint, output: OutputType) -> Network:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    path = cache_folder() / "models" / f"{checkpoint.fingerprint}-{output}-{_CONVERSION}.onnx"
    if not path.exists():
        from crossfix.encoders import backbone
        from crossfix.encoders.convert import convert

        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                convert(checkpoint, getattr(backbone, output), path)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # one picture on each core is faster than sharing cores
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda **inputs: session.run(None, inputs)[0]


def _in_torch(checkpoint: Checkpoint, output: OutputType, *, on_gpu: bool) -> Network:
    import torch

    from crossfix.encoders import backbone

    device = "cuda" if on_gpu else "cpu"
    module = getattr(backbone, output)(checkpoint).eval().to(device)

    in_bfloat16 = on_gpu and has_bfloat16()

    def run(**inputs: NDArray[Any]) -> Floats:
        tensors = {name: torch.tensor(array, device=device) for name, array in inputs.items()}
        with torch.inference_mode(), torch.autocast(device, torch.bfloat16, in_bfloat16):
            return np.asarray(module(**tensors).float().cpu().numpy())

    return run
