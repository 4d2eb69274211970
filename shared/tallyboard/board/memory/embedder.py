"""Turning text into vectors, in libSQL's vector8 form, which a file stores too."""

import struct
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer, Truncation

DIMENSIONS = 384
MAX_TOKENS = 256
MAX_CHARACTERS = 4000  # More than those tokens can hold.
ZERO = 127  # The byte that stands for 0.


class Embedder:
    def __init__(self, name: str, model: Path, tokenizer: Path) -> None:
        self.name = name
        """Recorded with each vector, since those of two models cannot be compared."""
        editable = Tokenizer.from_file(str(tokenizer))  # Which would pad and cut at 128 tokens.
        editable.padding, editable.truncation = None, Truncation(max_length=MAX_TOKENS)
        self._tokenizer = editable.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Requests run side by side instead.
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        if len(self.embed("")) != DIMENSIONS + 11:
            raise ValueError(f"its vectors do not have {DIMENSIONS} dimensions")

    def embed(self, text: str) -> bytes:
        """One text to a run: in a quantised model, a batch's texts change each other's results."""
        ids = np.array([self._tokenizer.encode(text[:MAX_CHARACTERS]).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        mean = self._session.run(None, inputs)[0][0].mean(axis=0)
        levels = np.rint(mean * (ZERO / np.abs(mean).max()))
        # The step is chosen so that the stored vector has length 1, and a cosine is a dot product.
        step = 1 / float(np.linalg.norm(levels))
        trailer = struct.pack("<ff", step, -ZERO * step) + b"\0\0\4"
        return bytes((levels + ZERO).astype(np.uint8)) + trailer
