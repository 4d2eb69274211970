"""A warm hybrid search, against embedding its query alone; and 100,000 entries against 10,000.

Texts are 40 words drawn by Zipf's law from the model's own vocabulary, and queries are 6 of an
entry's words. The first 500 entries have real vectors, and the rest reuse those. In-process.
"""

import json
import random
import re
import resource
from contextlib import ExitStack
from itertools import accumulate

from tallyboard import Client
from tallyboard.board.memory.model import embedder, fetch
from tests.bench.measuring import Figure, Stopwatch
from tests.support.boards import settings_for
from tests.support.growing import execute

DRIVERS = ("file", "http")
SMALL, LARGE, REAL = 10_000, 100_000, 500
ROUNDS = 60

COPIES = (
    """INSERT INTO entry (
        number, id, status, type, author, confidence, compared, created_at, updated_at, fingerprint,
        summary, tags, scopes, metadata, text
    )
    SELECT :first + key, 'ent_' || (:first + key), 'active', 'discovery', 'operator', 1, true, 0, 0,
        :first + key, substr(value, 1, 150), '[]', '[]', '{}', value
    FROM json_each(:texts)""",
    "INSERT INTO entry_text (rowid, text) SELECT number, text FROM entry WHERE number >= :first",
    f"""UPDATE searchable AS s SET (model, vector) = (
        SELECT model, vector FROM searchable WHERE number = s.number % {REAL} + 1
    ) WHERE number >= :first""",
    "UPDATE entry SET compared = true WHERE NOT compared",
)


def run(driver, new_database):
    vocabulary = json.loads(fetch("auto")[1].read_text())["model"]["vocab"]
    words = [word for word in vocabulary if re.fullmatch("[a-z]{2,}", word)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    dice, watch = random.Random(1), Stopwatch()

    def texts(count):
        return [" ".join(dice.choices(words, cum_weights=weights, k=40)) for _ in range(count)]

    with ExitStack() as stack:
        clients, real = {}, texts(REAL)
        for size in SMALL, LARGE:
            settings = settings_for(new_database())
            clients[size] = client = stack.enter_context(Client(db=settings.db))
            for start in range(0, REAL, 50):
                client.import_entries(entries=[{"text": text} for text in real[start : start + 50]])
            for first in range(REAL + 1, size + 1, 2000):
                added = json.dumps(texts(min(2000, size + 1 - first)))
                execute(settings.db, COPIES, first=first, texts=added)
        for _ in range(ROUNDS):
            query = " ".join(dice.sample(dice.choice(real).split(), 6))
            for size, client in clients.items():
                watch.time("embed", embedder(settings).embed, query)
                assert watch.time(size, client.search_entries, q=query).mode == "hybrid"
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return [
        Figure("search of 10,000", watch[SMALL], watch["embed"], 8),
        Figure("search of 100,000", watch[LARGE], watch[SMALL], 10),
        Figure("peak memory", peak, 400, 1, "MB"),
    ]
