-- oldest code: 5

-- For finding whom to wake, among many long polls.
CREATE INDEX watch_by_subject ON watch (subject);

-- For finding the stored replies that quote an entry.
CREATE INDEX idempotency_of_memory ON idempotency (json_extract(answer, '$.id'))
WHERE path GLOB '* /v1/entries*' OR path GLOB '* /v1/conflicts*';

-- A search index that still holds a deleted text's words, until the sweep has merged it.
CREATE TABLE unmerged (
    name TEXT PRIMARY KEY,
    is_begun INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
