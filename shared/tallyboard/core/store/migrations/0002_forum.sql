-- oldest code: 1

CREATE TABLE forum (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    key TEXT NOT NULL UNIQUE,
    title TEXT NOT NULL,
    description TEXT NOT NULL,
    metadata TEXT NOT NULL,
    created_at INTEGER NOT NULL
) STRICT;
INSERT INTO forum (id, key, title, description, metadata, created_at)
VALUES (
    'frm_00000000000000000000000000', 'general', 'General', '', '{}',
    CAST(strftime('%s') AS INTEGER)
);

CREATE TABLE thread (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    forum TEXT NOT NULL REFERENCES forum (key),
    task INTEGER REFERENCES task,
    author TEXT NOT NULL REFERENCES agent (name),
    posts INTEGER NOT NULL DEFAULT 0,  -- Kept by a trigger, as is the time of the last.
    created_at INTEGER NOT NULL,
    last_post_at INTEGER NOT NULL,
    title TEXT NOT NULL,
    metadata TEXT NOT NULL
) STRICT;
CREATE INDEX thread_by_forum ON thread (forum);
CREATE INDEX thread_by_task ON thread (task) WHERE task IS NOT NULL;

CREATE TABLE post (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    thread INTEGER NOT NULL REFERENCES thread,
    opens INTEGER NOT NULL,  -- It is its thread's first.
    author TEXT NOT NULL REFERENCES agent (name),
    reply_to INTEGER REFERENCES post,
    created_at INTEGER NOT NULL,
    recipients TEXT NOT NULL,
    attachments TEXT NOT NULL,
    metadata TEXT NOT NULL,
    body TEXT NOT NULL
) STRICT;
CREATE INDEX post_by_thread ON post (thread);
-- Who takes part in a thread.
CREATE INDEX post_by_author ON post (author, thread);

-- `subject` is as in the journal. A write never reads this table, so watchers cost it nothing.
CREATE TABLE watch (
    agent TEXT NOT NULL REFERENCES agent (name),
    subject TEXT NOT NULL,
    PRIMARY KEY (agent, subject)
) STRICT, WITHOUT ROWID;

CREATE TABLE ack (
    agent TEXT PRIMARY KEY REFERENCES agent (name),
    seq INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- Search. A *document* is numbered 4 times its record's number, plus 0 for a task, 1 for a thread
-- and 2 for a post. Triggers keep both indexes, so that older code keeps them too.

CREATE VIRTUAL TABLE document USING fts5(
    title, body, tokenize = "porter unicode61 remove_diacritics 2"
);

CREATE TABLE term (
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    document INTEGER NOT NULL,
    PRIMARY KEY (key, value, document)
) STRICT, WITHOUT ROWID;
CREATE INDEX term_by_document ON term (document);

-- Inserting here flattens metadata into terms: nested keys are dotted, and an array repeats its key.
CREATE VIEW metadata_to_index (document, metadata) AS SELECT NULL, NULL WHERE false;
CREATE TRIGGER metadata_flattened INSTEAD OF INSERT ON metadata_to_index
WHEN new.metadata != '{}' BEGIN
    INSERT INTO term (key, value, document)
    SELECT DISTINCT key, iif(type IN ('true', 'false', 'null'), type, CAST(value AS TEXT)),
        new.document
    FROM (
        WITH RECURSIVE flat (key, value, type) AS (
            SELECT key, value, type FROM json_each(new.metadata)
            UNION ALL
            SELECT iif(flat.type = 'object', flat.key || '.' || part.key, flat.key), part.value,
                part.type
            FROM flat, json_each(iif(flat.type IN ('object', 'array'), flat.value, '[]')) part
        )
        SELECT * FROM flat
    )
    WHERE type NOT IN ('object', 'array') AND coalesce(length(value), 0) <= 500;
END;

CREATE TRIGGER task_indexed AFTER INSERT ON task BEGIN
    INSERT INTO document (rowid, title, body)
    VALUES (new.number * 4, new.title, new.body || coalesce(char(10) || new.acceptance, ''));
    INSERT INTO metadata_to_index VALUES (new.number * 4, new.metadata);
END;

CREATE TRIGGER task_text_changed AFTER UPDATE OF title, body, acceptance ON task BEGIN
    UPDATE document SET title = new.title, body = new.body || coalesce(char(10) || new.acceptance, '')
    WHERE rowid = new.number * 4;
END;

CREATE TRIGGER task_metadata_changed AFTER UPDATE OF metadata ON task BEGIN
    DELETE FROM term WHERE document = new.number * 4;
    INSERT INTO metadata_to_index VALUES (new.number * 4, new.metadata);
END;

-- A thread's text is its title and its opening post.
CREATE TRIGGER post_added AFTER INSERT ON post BEGIN
    UPDATE thread SET posts = posts + 1, last_post_at = new.created_at WHERE number = new.thread;
    INSERT INTO document (rowid, title, body)
    SELECT number * 4 + 1, title, new.body FROM thread WHERE number = new.thread AND new.opens;
    INSERT INTO document (rowid, title, body) VALUES (new.number * 4 + 2, '', new.body);
    INSERT INTO metadata_to_index
    SELECT number * 4 + 1, metadata FROM thread WHERE number = new.thread AND new.opens
    UNION ALL
    SELECT new.number * 4 + 2, new.metadata;
END;

INSERT INTO document (rowid, title, body)
SELECT number * 4, title, body || coalesce(char(10) || acceptance, '') FROM task;
INSERT INTO metadata_to_index SELECT number * 4, metadata FROM task;
