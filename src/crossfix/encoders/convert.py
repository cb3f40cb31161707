"""Turn a backbone into an int8 ONNX graph."""

import logging
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from crossfix.encoders.backbone import Backbone, ImageEmbedding, PatchValues
from crossfix.encoders.checkpoint import Checkpoint
from crossfix.encoders.scaling import scale_dino
from crossfix.files import replacing
from crossfix.work import log


def convert(checkpoint: Checkpoint, module: type[Backbone], path: Path) -> None:
    """Export one of the backbone's modules, with its weights quantised, to `path`.

    Activations are scaled picture by picture at run time, so no calibration pictures are needed.
    """
    from onnxruntime.quantization import QuantType, quantize_dynamic

    log.info("Converting %s for this processor, once.", checkpoint.name)
    side, patch = checkpoint.side, checkpoint.patch
    inputs = {"pixels": torch.zeros(1, side or 3 * patch, side or 4 * patch, 3).byte()}
    axes = {} if side else {"pixels": {1: "height", 2: "width"}}
    if issubclass(module, PatchValues):
        inputs["kept"], axes["kept"] = torch.arange(5), {0: "patches"}
    network = module(checkpoint).eval()
    if module is not ImageEmbedding:  # SigLIP's tower is scaled when it is loaded
        scale_dino(network.vit)
    with TemporaryDirectory(dir=path.parent) as folder, warnings.catch_warnings(action="ignore"):
        exact = Path(folder, "float32.onnx")
        torch.onnx.export(
            network,
            tuple(inputs.values()),
            exact,
            input_names=list(inputs),
            dynamic_axes=axes,
            opset_version=20,
            dynamo=False,  # tracing takes two seconds, and needs no further package
        )
        logging.disable(logging.WARNING)  # the quantiser gives advice on the root logger
        try:
            with replacing(path) as scratch:
                quantize_dynamic(
                    exact,
                    scratch,
                    op_types_to_quantize=["MatMul"],
                    weight_type=QuantType.QInt8,
                    per_channel=True,
                    reduce_range=True,  # 7-bit weights: 8 overflow on processors without VNNI
                )
        finally:
            logging.disable(logging.NOTSET)
