-- oldest code: 5

-- One run of an agent: under a lease, or to review what was delivered under that lease.
CREATE TABLE attempt (
    task INTEGER NOT NULL REFERENCES task,
    fence INTEGER NOT NULL,
    review INTEGER NOT NULL,  -- The fence of the duty `review-TASK`. 0 for the work itself.
    project TEXT,
    agent TEXT NOT NULL REFERENCES agent (name),
    session TEXT REFERENCES agent (name),  -- The member that its agent acts as.
    at INTEGER NOT NULL,  -- When it began, or last reported what it had spent.
    input_tokens INTEGER,  -- NULL is unknown.
    output_tokens INTEGER,
    cost_usd REAL,
    forgiven INTEGER NOT NULL DEFAULT 0,  -- A person has let its task go on past the task's cap.
    model TEXT,
    PRIMARY KEY (task, fence, review)
) STRICT, WITHOUT ROWID;
CREATE INDEX attempt_by_time ON attempt (project, at);
CREATE INDEX attempt_by_session ON attempt (session) WHERE session IS NOT NULL;

INSERT INTO attempt (
    task, fence, review, project, agent, at, input_tokens, output_tokens, cost_usd
)
SELECT l.task, l.fence, 0, t.project, l.agent, coalesce(l.ended_at, l.claimed_at),
    json_extract(l.usage, '$.input_tokens'), json_extract(l.usage, '$.output_tokens'),
    json_extract(l.usage, '$.cost_usd')
FROM lease l JOIN task t ON t.number = l.task
WHERE NOT l.by_guest AND (l.supervised OR l.usage IS NOT NULL);

-- An attempt's session, and so its key, lasts exactly as long as its lease. Its claims end with it.
CREATE TRIGGER session_follows_lease AFTER UPDATE OF state, expires_at ON lease
WHEN new.supervised AND old.state = 'live'
BEGIN
    UPDATE agent SET departs_at = iif(new.state = 'live', new.expires_at, 0) WHERE name = (
        SELECT session FROM attempt WHERE task = new.task AND fence = new.fence AND review = 0
    );
END;
CREATE TRIGGER session_follows_review AFTER UPDATE OF expires_at ON duty
WHEN new.project = '' AND new.name GLOB 'review-*'
BEGIN
    UPDATE agent SET departs_at = new.expires_at WHERE name IN (
        SELECT session FROM attempt
        WHERE task = CAST(substr(new.name, 8) AS INTEGER) AND review = new.fence
    );
END;
CREATE TRIGGER claims_end_with_attempt AFTER UPDATE OF departs_at ON agent WHEN new.departs_at = 0
BEGIN
    UPDATE claim SET expires_at = created_at WHERE agent = new.name;
END;

-- What a project's agents may spend. NULL is no cap.
CREATE TABLE cap (
    project TEXT PRIMARY KEY REFERENCES project (key),
    max_cost REAL,  -- USD in any 24 hours.
    max_tokens INTEGER,  -- In any 24 hours.
    max_task_cost REAL,
    until INTEGER  -- When the last 24 hours' spending will be under the first two again.
) STRICT, WITHOUT ROWID;
