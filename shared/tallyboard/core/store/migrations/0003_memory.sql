-- oldest code: 1

CREATE TABLE entry (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    status TEXT NOT NULL,
    type TEXT NOT NULL,
    project TEXT REFERENCES project (key),
    author TEXT NOT NULL REFERENCES agent (name),
    confidence REAL NOT NULL,
    compared INTEGER NOT NULL DEFAULT 0,  -- It has been checked for conflicts as it stands.
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    fingerprint TEXT NOT NULL,  -- Of its text, whatever the spacing.
    topic TEXT,
    mood TEXT,
    source_ref TEXT,
    summary TEXT NOT NULL,
    tags TEXT NOT NULL,
    scopes TEXT NOT NULL,
    metadata TEXT NOT NULL,
    code_block TEXT,
    text TEXT NOT NULL,
    CONSTRAINT entry_status CHECK (
        status IN ('candidate', 'active', 'superseded', 'archived', 'deleted')
    )
) STRICT;
CREATE INDEX entry_by_project ON entry (project, status);
CREATE INDEX entry_by_status ON entry (status);
CREATE INDEX entry_by_fingerprint ON entry (fingerprint);
CREATE INDEX entry_by_topic ON entry (topic) WHERE topic IS NOT NULL;
CREATE INDEX entry_by_source ON entry (source_ref) WHERE source_ref IS NOT NULL;
CREATE INDEX entry_to_compare ON entry (number) WHERE NOT compared AND status = 'active';

-- `words` has what the tokenizer cannot find for itself, such as the parts of a camelCase name.
CREATE VIRTUAL TABLE entry_text USING fts5(
    text, words, labels, tokenize = "porter unicode61 remove_diacritics 2"
);

-- A row for each entry that can be searched, with the entry's filters beside its vector, so that
-- a search scans this table alone. `vector` is in libSQL's vector8 form, or NULL until it is made.
CREATE TABLE searchable (
    number INTEGER PRIMARY KEY REFERENCES entry,
    status TEXT NOT NULL,
    type TEXT NOT NULL,
    project TEXT,
    author TEXT NOT NULL,
    model TEXT,
    vector BLOB,
    CONSTRAINT vector_has_its_model CHECK ((model IS NULL) = (vector IS NULL))
) STRICT;
CREATE INDEX searchable_by_model ON searchable (model);

CREATE TRIGGER entry_added AFTER INSERT ON entry BEGIN
    INSERT INTO searchable (number, status, type, project, author)
    VALUES (new.number, new.status, new.type, new.project, new.author);
    INSERT INTO document (rowid, title, body) VALUES (new.number * 4 + 3, '', new.text);
    INSERT INTO metadata_to_index VALUES (new.number * 4 + 3, new.metadata);
END;

CREATE TRIGGER entry_changed AFTER UPDATE OF status, type, text, metadata ON entry
WHEN new.status IN ('candidate', 'active') BEGIN
    UPDATE searchable SET
        status = new.status, type = new.type,
        model = iif(new.text = old.text, model, NULL), vector = iif(new.text = old.text, vector, NULL)
    WHERE number = new.number;
    UPDATE document SET body = new.text WHERE rowid = new.number * 4 + 3;
    DELETE FROM term WHERE document = new.number * 4 + 3;
    INSERT INTO metadata_to_index VALUES (new.number * 4 + 3, new.metadata);
END;

CREATE TRIGGER entry_retired AFTER UPDATE OF status ON entry
WHEN new.status NOT IN ('candidate', 'active') BEGIN
    DELETE FROM searchable WHERE number = new.number;
    DELETE FROM entry_text WHERE rowid = new.number AND new.status != 'archived';
    DELETE FROM document WHERE rowid = new.number * 4 + 3;
    DELETE FROM term WHERE document = new.number * 4 + 3;
END;

-- A duplicate comes back when the entry that stood for it goes.
CREATE TRIGGER entry_revived AFTER UPDATE OF status ON entry
WHEN old.status = 'archived' AND new.status IN ('candidate', 'active') BEGIN
    INSERT INTO searchable (number, status, type, project, author)
    VALUES (new.number, new.status, new.type, new.project, new.author);
    INSERT INTO document (rowid, title, body) VALUES (new.number * 4 + 3, '', new.text);
END;

-- An entry's scopes, normalised and in lower case.
CREATE TABLE entry_scope (
    path TEXT NOT NULL,
    entry INTEGER NOT NULL REFERENCES entry,
    PRIMARY KEY (path, entry)
) STRICT, WITHOUT ROWID;
CREATE INDEX entry_scope_by_entry ON entry_scope (entry);
CREATE INDEX entry_scope_globs ON entry_scope (path) WHERE path GLOB '*[*?]*';

CREATE TABLE link (
    entry INTEGER NOT NULL REFERENCES entry,
    kind TEXT NOT NULL,
    other INTEGER NOT NULL REFERENCES entry,
    PRIMARY KEY (entry, kind, other)
) STRICT, WITHOUT ROWID;
CREATE INDEX link_by_other ON link (other);

CREATE TABLE reply (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    entry INTEGER NOT NULL REFERENCES entry,
    author TEXT NOT NULL REFERENCES agent (name),
    created_at INTEGER NOT NULL,
    text TEXT NOT NULL
) STRICT;
CREATE INDEX reply_by_entry ON reply (entry);

CREATE TABLE reaction (
    entry INTEGER NOT NULL REFERENCES entry,
    agent TEXT NOT NULL REFERENCES agent (name),
    emoji TEXT NOT NULL,
    PRIMARY KEY (entry, agent, emoji)
) STRICT, WITHOUT ROWID;

CREATE TABLE story (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    author TEXT NOT NULL REFERENCES agent (name),
    mood TEXT,
    created_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    text TEXT NOT NULL
) STRICT;

-- Waits here until an upkeep job has made it into entries.
CREATE TABLE capture (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    author TEXT NOT NULL REFERENCES agent (name),
    project TEXT REFERENCES project (key),
    source_ref TEXT,
    episodes TEXT NOT NULL
) STRICT;

CREATE TABLE conflict (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    older INTEGER NOT NULL REFERENCES entry,
    newer INTEGER NOT NULL REFERENCES entry,
    reason TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    resolved_at INTEGER,
    -- Prevents a conflict that someone has resolved from being raised again.
    UNIQUE (older, newer),
    CONSTRAINT older_comes_first CHECK (older < newer)
) STRICT;
CREATE INDEX conflict_by_newer ON conflict (newer);

-- A task whose accepted result is to become an entry.
CREATE TABLE synthesis (
    task INTEGER PRIMARY KEY REFERENCES task,
    sources TEXT NOT NULL
) STRICT;

CREATE TABLE claim (
    number INTEGER PRIMARY KEY AUTOINCREMENT,  -- It only grows, so it shows that a read is stale.
    id TEXT NOT NULL UNIQUE,
    project TEXT NOT NULL REFERENCES project (key),
    agent TEXT NOT NULL REFERENCES agent (name),
    scope TEXT NOT NULL,
    scope_type TEXT NOT NULL,
    exclusive INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL
) STRICT;
CREATE INDEX claim_by_project ON claim (project);

CREATE TABLE presence (
    agent TEXT PRIMARY KEY REFERENCES agent (name),
    status TEXT NOT NULL,
    current_task TEXT,
    at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
