-- oldest code: 5

ALTER TABLE op ADD COLUMN chosen TEXT;
ALTER TABLE agent ADD COLUMN approver INTEGER NOT NULL DEFAULT 0;
CREATE INDEX agent_approver ON agent (name) WHERE approver;
ALTER TABLE delivery ADD COLUMN model TEXT;

CREATE TABLE plan (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL CONSTRAINT plan_kind CHECK (kind IN ('plan', 'run', 'campaign')),
    campaign_id TEXT UNIQUE,
    project TEXT REFERENCES project (key),
    author TEXT NOT NULL REFERENCES agent (name),
    created_at INTEGER NOT NULL,
    calls INTEGER NOT NULL DEFAULT 0,
    started_at INTEGER,  -- The first call, from which `max_seconds` counts.
    max_calls INTEGER,
    max_seconds INTEGER,
    context_tokens INTEGER,
    title TEXT NOT NULL,
    notes TEXT,
    frame TEXT,
    request TEXT,
    context TEXT
) STRICT;

-- A task's place in a plan.
CREATE TABLE step (
    task INTEGER PRIMARY KEY REFERENCES task,
    plan TEXT NOT NULL REFERENCES plan (id),
    key TEXT NOT NULL,
    role TEXT NOT NULL,  -- planning, work or answer.
    rank INTEGER NOT NULL,  -- Of the plan's ready tasks, the lowest goes first.
    order_only TEXT NOT NULL,  -- The keys that it waits for without wanting their results.
    owner TEXT,  -- Set if it is done outside the board.
    reported TEXT,
    declared TEXT,  -- A digest of a feature's text as its campaign last gave it.
    -- Prevents one plan's results from reaching another that uses the same key.
    UNIQUE (plan, key)
) STRICT;

CREATE TABLE gate (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    status TEXT NOT NULL,
    revision INTEGER NOT NULL DEFAULT 1,  -- Grows when the text of one of its tasks changes.
    plan TEXT REFERENCES plan (id),
    requester TEXT NOT NULL REFERENCES agent (name),
    created_at INTEGER NOT NULL,
    deadline_at INTEGER,
    on_expiry TEXT NOT NULL,
    decided_at INTEGER,
    decided_by TEXT,  -- NULL if the deadline decided.
    risk TEXT,
    question TEXT NOT NULL,
    notes TEXT,
    CONSTRAINT gate_status CHECK (status IN ('pending', 'approved', 'rejected')),
    CONSTRAINT decision_has_its_time CHECK ((status = 'pending') = (decided_at IS NULL))
) STRICT;
CREATE INDEX gate_by_deadline ON gate (deadline_at) WHERE status = 'pending';
CREATE INDEX gate_by_plan ON gate (plan) WHERE plan IS NOT NULL;

CREATE TABLE gated (
    task INTEGER NOT NULL REFERENCES task,
    gate INTEGER NOT NULL REFERENCES gate,
    stands INTEGER NOT NULL DEFAULT 1,  -- Until a later gate takes this one's place on the task.
    PRIMARY KEY (task, gate)
) STRICT, WITHOUT ROWID;
CREATE INDEX gated_by_gate ON gated (gate);
