"""Vector search for a local file. libSQL has it in SQL; here numpy scans the same vector8 blobs."""

import json

ROWS_PER_PASS = 1024  # Small enough to stay in the processor's cache.
TRAILER_BYTES = 11  # The step and the shift as floats, then three bytes that name the type.


def nearest(query: bytes, numbers: str | None, vectors: bytes | None, limit: int, also: str) -> str:
    """A JSON object from number to cosine: for the `limit` nearest, and for those in `also`.

    `numbers` and `vectors` are whole columns, joined. Every vector has length 1.
    """
    if not numbers or not vectors:
        return "{}"
    import numpy as np

    size = len(query) - TRAILER_BYTES
    layout = np.dtype([("levels", "u1", size), ("step", "<f4"), ("shift", "<f4"), ("type", "V3")])
    [asked], rows = np.frombuffer(query, layout), np.frombuffer(vectors, layout)
    target = asked["levels"] * asked["step"] + asked["shift"]
    passes = range(0, len(rows), ROWS_PER_PASS)
    dots = [rows["levels"][at : at + ROWS_PER_PASS].astype(np.float32) @ target for at in passes]
    cosines = np.concatenate(dots) * rows["step"] + rows["shift"] * target.sum()
    ids = np.fromstring(numbers, np.int64, sep=",")
    least = np.partition(cosines, -limit)[-limit] if limit < len(ids) else -2
    chosen = (cosines >= least) | np.isin(ids, json.loads(also))
    return json.dumps(dict(zip(ids[chosen].tolist(), cosines[chosen].tolist(), strict=True)))
