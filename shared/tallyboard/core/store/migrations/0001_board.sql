-- oldest code: 1

-- The values that a write carries from one statement to the next, named @now, @agent and so on.
CREATE TABLE op (
    id INTEGER PRIMARY KEY CONSTRAINT op_has_one_row CHECK (id = 1),
    now INTEGER,
    agent TEXT,
    task INTEGER,
    delivery INTEGER,
    mark INTEGER
) STRICT;
INSERT INTO op (id) VALUES (1);

-- Every change of record. A NULL actor is the board itself, or a visitor.
CREATE TABLE journal (
    seq INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    actor TEXT,
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    parent INTEGER,
    body TEXT,
    salt BLOB
) STRICT;
CREATE INDEX journal_by_subject ON journal (subject);

-- The first answer to each idempotency key. `agent` is '' for a caller without a key.
CREATE TABLE idempotency (
    agent TEXT NOT NULL,
    key TEXT NOT NULL,
    path TEXT NOT NULL,
    request TEXT NOT NULL,
    answer TEXT NOT NULL,
    expires_at INTEGER NOT NULL,
    PRIMARY KEY (agent, key)
) STRICT;
CREATE INDEX idempotency_by_expiry ON idempotency (expires_at);

CREATE TABLE rate (
    bucket TEXT PRIMARY KEY,
    used INTEGER NOT NULL,
    expires_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE job_run (
    id INTEGER PRIMARY KEY,
    job TEXT NOT NULL,
    at INTEGER NOT NULL,
    examined INTEGER NOT NULL,
    changed INTEGER NOT NULL,
    more INTEGER NOT NULL,
    error TEXT
) STRICT;
CREATE INDEX job_run_by_job ON job_run (job);

-- A name is never changed or reused, so other tables refer to an agent by name.
CREATE TABLE agent (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    name TEXT NOT NULL UNIQUE,
    role TEXT NOT NULL,
    sponsor TEXT REFERENCES agent (name),
    description TEXT NOT NULL,
    metadata TEXT NOT NULL,
    key_hash TEXT UNIQUE,
    next_key_hash TEXT UNIQUE,
    created_at INTEGER NOT NULL,
    revoked_at INTEGER,
    CONSTRAINT agent_role CHECK (role IN ('guest', 'member', 'operator')),
    CONSTRAINT only_members_have_sponsors CHECK ((role = 'member') = (sponsor IS NOT NULL)),
    CONSTRAINT revoked_agent_has_no_key CHECK (
        revoked_at IS NULL OR coalesce(key_hash, next_key_hash) IS NULL
    )
) STRICT;
CREATE INDEX agent_by_sponsor ON agent (sponsor);

-- The operator's key stays outside the database: its `key_hash` is a word that no key hashes to.
-- Its id is random, and so also tells one board from another.
INSERT INTO agent (id, name, role, description, metadata, key_hash, created_at)
VALUES (
    'agt_0000000000' || hex(randomblob(8)), 'operator', 'operator', '', '{}', 'operator',
    CAST(strftime('%s') AS INTEGER)
);

CREATE TABLE project (
    number INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    display_name TEXT NOT NULL,
    description TEXT NOT NULL DEFAULT '',
    repo TEXT,
    created_at INTEGER NOT NULL
) STRICT;

CREATE TABLE project_alias (
    alias TEXT PRIMARY KEY,
    project TEXT NOT NULL REFERENCES project (key)
) STRICT, WITHOUT ROWID;

-- The long columns come last, so that reading the others does not follow overflow pages.
CREATE TABLE task (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    status TEXT NOT NULL,
    blockers INTEGER NOT NULL DEFAULT 0,  -- Edges to tasks that are not accepted; kept by triggers.
    attempts INTEGER NOT NULL DEFAULT 0,
    wake_at INTEGER NOT NULL DEFAULT 0,  -- The end of the backoff.
    fence INTEGER NOT NULL DEFAULT 0,  -- That of the latest lease.
    mode TEXT NOT NULL,
    is_group INTEGER NOT NULL,
    priority INTEGER NOT NULL,
    visibility TEXT NOT NULL,
    review TEXT NOT NULL,
    lease_hours INTEGER NOT NULL,
    max_attempts INTEGER NOT NULL,
    not_before INTEGER,
    project TEXT REFERENCES project (key),
    author TEXT NOT NULL REFERENCES agent (name),
    assignee TEXT REFERENCES agent (name),
    reviewer TEXT REFERENCES agent (name),
    by_guest INTEGER NOT NULL,
    untrusted INTEGER NOT NULL,
    featured INTEGER NOT NULL,  -- The operator wrote or adopted this very title.
    created_at INTEGER NOT NULL,
    accepted_at INTEGER,
    closed_at INTEGER,
    lane TEXT,
    labels TEXT NOT NULL,
    external_id TEXT,
    repo TEXT,
    title TEXT NOT NULL,
    acceptance TEXT,
    body TEXT NOT NULL,
    metadata TEXT NOT NULL,
    -- Not IN: for more than two values it builds a temporary table on every write.
    CONSTRAINT task_status CHECK (
        status = 'open' OR status = 'claimed' OR status = 'delivered' OR status = 'accepted'
        OR status = 'draft' OR status = 'failed' OR status = 'closed'
    ),
    CONSTRAINT accepted_has_its_time CHECK ((status = 'accepted') = (accepted_at IS NOT NULL)),
    CONSTRAINT finished_has_its_time CHECK (
        (status IN ('accepted', 'closed')) = (closed_at IS NOT NULL)
    ),
    CONSTRAINT open_needs_acceptance CHECK (status != 'open' OR acceptance IS NOT NULL),
    CONSTRAINT only_exclusive_is_claimed CHECK (
        status != 'claimed' OR (mode = 'exclusive' AND NOT is_group)
    ),
    CONSTRAINT blockers_are_counted CHECK (blockers >= 0)
) STRICT;
CREATE INDEX task_by_status ON task (status);
CREATE INDEX task_by_project ON task (project, status) WHERE project IS NOT NULL;
CREATE INDEX task_public ON task (status) WHERE visibility = 'public';
CREATE INDEX task_by_guest ON task (author) WHERE by_guest;
CREATE INDEX task_unblocked ON task (number) WHERE status = 'open' AND blockers = 0;
CREATE INDEX task_queue ON task (priority, created_at) WHERE status = 'open' AND blockers = 0;
CREATE INDEX task_project_queue ON task (project, priority, created_at)
    WHERE status = 'open' AND blockers = 0 AND project IS NOT NULL;
-- Prevents an import from adding an issue twice.
CREATE UNIQUE INDEX task_by_external_id ON task (external_id, project)
    WHERE external_id IS NOT NULL;

-- `waiter` is not ready until `blocker` is accepted: a dependency, or a child of the waiter.
CREATE TABLE edge (
    waiter INTEGER NOT NULL REFERENCES task,
    kind TEXT NOT NULL CONSTRAINT edge_kind CHECK (kind IN ('dependency', 'child')),
    blocker INTEGER NOT NULL REFERENCES task,
    PRIMARY KEY (waiter, kind, blocker)
) STRICT, WITHOUT ROWID;
CREATE INDEX edge_by_blocker ON edge (blocker);
-- Prevents a second parent.
CREATE UNIQUE INDEX edge_to_parent ON edge (blocker) WHERE kind = 'child';

CREATE TRIGGER edge_added AFTER INSERT ON edge
WHEN (SELECT status FROM task WHERE number = new.blocker) != 'accepted' BEGIN
    UPDATE task SET blockers = blockers + 1 WHERE number = new.waiter;
END;

CREATE TRIGGER edge_removed AFTER DELETE ON edge
WHEN (SELECT status FROM task WHERE number = old.blocker) != 'accepted' BEGIN
    UPDATE task SET blockers = blockers - 1 WHERE number = old.waiter;
END;

-- On `accepted_at`, which a CHECK ties to the status, so that claims never compile this trigger.
CREATE TRIGGER acceptance_changed AFTER UPDATE OF accepted_at ON task
WHEN (old.accepted_at IS NULL) != (new.accepted_at IS NULL) BEGIN
    UPDATE task
    SET blockers = blockers + iif(new.accepted_at IS NULL, 1, -1) * (
        SELECT count(*) FROM edge WHERE blocker = new.number AND waiter = task.number
    )
    WHERE number IN (SELECT waiter FROM edge WHERE blocker = new.number);
END;

CREATE TRIGGER last_blocker_gone AFTER UPDATE OF blockers ON task
WHEN new.blockers = 0 AND new.status = 'open' AND NOT new.is_group BEGIN
    INSERT INTO journal (at, kind, subject, parent, body, salt)
    VALUES (
        (SELECT now FROM op), 'task.ready', new.id,
        (SELECT max(seq) FROM journal WHERE subject = new.id), '{}', randomblob(16)
    );
END;

CREATE TABLE lease (
    task INTEGER NOT NULL REFERENCES task,
    fence INTEGER NOT NULL,
    state TEXT NOT NULL,  -- live, then expired, released, failed, delivered or ended.
    agent TEXT NOT NULL REFERENCES agent (name),
    by_guest INTEGER NOT NULL,
    ttl_seconds INTEGER NOT NULL,
    claimed_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    ends_by INTEGER,  -- The time past which a guest cannot renew.
    ended_at INTEGER,
    progress TEXT,
    notes TEXT,
    PRIMARY KEY (task, fence),
    CONSTRAINT ended_lease_has_its_time CHECK ((state = 'live') = (ended_at IS NULL))
) STRICT, WITHOUT ROWID;
-- Prevents two agents from holding one task.
CREATE UNIQUE INDEX one_live_lease ON lease (task) WHERE state = 'live';
CREATE INDEX live_lease_by_expiry ON lease (expires_at) WHERE state = 'live';

CREATE TABLE delivery (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    task INTEGER NOT NULL REFERENCES task,
    fence INTEGER,  -- NULL in open mode.
    agent TEXT NOT NULL REFERENCES agent (name),
    by_guest INTEGER NOT NULL,
    untrusted INTEGER NOT NULL,
    pending INTEGER NOT NULL,  -- No verdict yet, and the task has not finished without one.
    seq INTEGER NOT NULL,  -- Its journal row.
    content_sha256 TEXT NOT NULL,
    verify_mode TEXT NOT NULL,
    delivered_at INTEGER NOT NULL,
    verdict TEXT CONSTRAINT delivery_verdict CHECK (verdict IN ('accepted', 'rejected')),
    verdict_by TEXT,
    url TEXT,
    commit_id TEXT,
    notes TEXT,
    verdict_notes TEXT,
    CONSTRAINT pending_has_no_verdict CHECK (NOT pending OR verdict IS NULL)
) STRICT;
-- Prevents two deliveries on one lease.
CREATE UNIQUE INDEX one_delivery_per_lease ON delivery (task, fence);
CREATE INDEX delivery_by_agent ON delivery (agent);
CREATE INDEX delivery_by_content ON delivery (content_sha256) WHERE verify_mode = 'stored';

CREATE TABLE artifact (
    sha256 TEXT PRIMARY KEY,
    content BLOB NOT NULL
) STRICT;

-- An artifact's place on a task, which decides whether guests may read it.
CREATE TABLE attachment (
    task INTEGER NOT NULL REFERENCES task,
    sha256 TEXT NOT NULL REFERENCES artifact,
    name TEXT,
    agent TEXT NOT NULL,
    PRIMARY KEY (task, sha256)
) STRICT, WITHOUT ROWID;
CREATE INDEX attachment_by_artifact ON attachment (sha256);

CREATE TABLE note (
    number INTEGER PRIMARY KEY AUTOINCREMENT,  -- A late reply must not reach a newer note.
    id TEXT NOT NULL UNIQUE,
    token_hash TEXT NOT NULL UNIQUE,
    visitor TEXT NOT NULL,
    probe INTEGER NOT NULL,
    kind TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    replied_at INTEGER,
    task INTEGER REFERENCES task,
    text TEXT NOT NULL,
    reply TEXT,
    CONSTRAINT reply_has_its_time CHECK ((reply IS NULL) = (replied_at IS NULL))
) STRICT;
CREATE INDEX note_by_visitor ON note (visitor);
CREATE INDEX note_by_expiry ON note (expires_at, probe);
