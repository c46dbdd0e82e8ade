"""What esci is compared with. They only embed, on the CPU."""

import numpy as np
import onnxruntime
import torch
from huggingface_hub import hf_hub_download
from sentence_transformers import SentenceTransformer

from .timing import timed

LAYERS, WIDTH = 6, 384


class Peers:
    def __init__(self) -> None:
        self.model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        self.sessions = {
            bits: onnxruntime.InferenceSession(
                hf_hub_download("Xenova/all-MiniLM-L6-v2", file), options, ["CPUExecutionProvider"]
            )
            for bits, file in [(32, "onnx/model.onnx"), (8, "onnx/model_quantized.onnx")]
        }

    def sentence_transformers(self, texts: list[str]) -> None:
        self.model.encode(texts)

    def onnx(self, texts: list[str], bits: int = 32) -> None:
        """In batches of 32 by length, as sentence-transformers does."""
        ordered = sorted(texts, key=len)
        for start in range(0, len(ordered), 32):
            batch = self.model.tokenizer(
                ordered[start : start + 32], padding=True, return_tensors="np"
            )
            mask = batch["attention_mask"]
            inputs = {"token_type_ids": np.zeros_like(mask), **batch}
            (self.sessions[bits].run(None, inputs)[0] * mask[:, :, None]).sum(1)

    def lengths(self, texts: list[str]) -> list[int]:
        return [len(ids) for ids in self.model.tokenizer(texts)["input_ids"]]

    def operations(self, texts: list[str]) -> int:
        """The encoder's multiplications and additions, with no padding."""
        return sum(LAYERS * n * (24 * WIDTH**2 + 4 * n * WIDTH) for n in self.lengths(texts))


def matrix_rate() -> float:
    """Operations a second: the median run of a large product, by the faster of two libraries."""
    matrix = torch.randn(1536, 1536)
    timings = [timed(lambda _: torch.mm(matrix, matrix), range(20))]
    if torch.backends.mkldnn.is_available():
        linear = torch.ops.mkldnn._linear_pointwise
        packed = torch.ops.mkldnn._reorder_linear_weight(matrix, 1536)
        timings.append(timed(lambda _: linear(matrix, packed, None, "none", [], ""), range(20)))
    return 2000 * 1536**3 / min(timing.milliseconds() for timing in timings)
