-- oldest code: 5

-- Why it waits for a person: question, stopped or returns.
ALTER TABLE task ADD COLUMN held TEXT;
CREATE INDEX task_held ON task (held) WHERE held IS NOT NULL;

-- A worker holds it, and saves the work and releases the task when it is told to stop.
ALTER TABLE lease ADD COLUMN supervised INTEGER NOT NULL DEFAULT 0;
-- Why its worker has been told to stop: question or stopped.
ALTER TABLE lease ADD COLUMN stop TEXT;
-- Why its end was not the task's fault: outage, red_base, machine or gate.
ALTER TABLE lease ADD COLUMN excuse TEXT;
-- JSON: the tokens and money that the attempt took, as far as they are known.
ALTER TABLE lease ADD COLUMN usage TEXT;

ALTER TABLE delivery ADD COLUMN branch TEXT;
-- The base's commit that the work was made on.
ALTER TABLE delivery ADD COLUMN base TEXT;
-- Its rejection asked for the next attempt to start from nothing.
ALTER TABLE delivery ADD COLUMN fresh INTEGER NOT NULL DEFAULT 0;
-- JSON: the check that the deliverer ran.
ALTER TABLE delivery ADD COLUMN checked TEXT;
ALTER TABLE delivery ADD COLUMN summary TEXT;

ALTER TABLE project ADD COLUMN paused_at INTEGER;
ALTER TABLE project ADD COLUMN paused_by TEXT;
ALTER TABLE project ADD COLUMN pause_notes TEXT;

CREATE TABLE question (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    task INTEGER NOT NULL REFERENCES task,
    fence INTEGER NOT NULL,  -- That of the task's latest lease when it was asked.
    asker TEXT NOT NULL REFERENCES agent (name),
    asked_at INTEGER NOT NULL,
    answered_by TEXT REFERENCES agent (name),
    options TEXT NOT NULL,
    text TEXT NOT NULL,
    answer TEXT,
    CONSTRAINT answer_has_its_author CHECK ((answer IS NULL) = (answered_by IS NULL))
) STRICT;
CREATE INDEX question_by_task ON question (task);

-- A task's free tries since anything in its project last succeeded.
CREATE TABLE excused (
    task INTEGER PRIMARY KEY REFERENCES task,
    tries INTEGER NOT NULL,
    seq INTEGER NOT NULL  -- The journal's last row at the latest of them.
) STRICT;

-- A trigger, so that delivering sends no more statements for what is so rarely needed.
CREATE TRIGGER work_delivered AFTER INSERT ON delivery WHEN NOT new.by_guest BEGIN
    DELETE FROM excused WHERE (SELECT project FROM task WHERE number = excused.task)
        IS (SELECT project FROM task WHERE number = new.task);
END;

-- An agent that has delivered its last task is done with its exclusive claims, which would keep the
-- next agent out of the files. A worker's key can be its user's too, so its deliveries end none.
CREATE INDEX exclusive_claim_by_agent ON claim (agent) WHERE exclusive;
CREATE TRIGGER claims_done_with AFTER INSERT ON delivery
WHEN EXISTS (SELECT 1 FROM claim WHERE agent = new.agent AND exclusive)
    AND NOT (SELECT supervised FROM lease WHERE task = new.task AND fence = new.fence)
    AND NOT EXISTS (
        SELECT 1 FROM lease
        WHERE state = 'live' AND expires_at > new.delivered_at AND agent = new.agent
    )
BEGIN
    INSERT INTO journal (at, actor, kind, subject, parent, body, salt)
    SELECT new.delivered_at, agent, 'claim.released', id, new.seq, '{}', randomblob(16)
    FROM claim WHERE agent = new.agent AND exclusive AND expires_at > new.delivered_at
        AND project = coalesce((SELECT project FROM task WHERE number = new.task), project);
    DELETE FROM claim WHERE agent = new.agent AND exclusive
        AND project = coalesce((SELECT project FROM task WHERE number = new.task), project);
END;

-- A piece of an attempt's output. `start` and `stop` count bytes.
CREATE TABLE log (
    task INTEGER NOT NULL REFERENCES task,
    fence INTEGER NOT NULL,
    start INTEGER NOT NULL,
    stop INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (task, fence, start)
) STRICT;
CREATE INDEX log_by_expiry ON log (expires_at);

-- What a program on some machine says is holding it up. `project` is '' if it has none.
CREATE TABLE trouble (
    project TEXT NOT NULL,
    name TEXT NOT NULL,
    kind TEXT NOT NULL,
    agent TEXT NOT NULL REFERENCES agent (name),
    since INTEGER NOT NULL,
    until INTEGER,
    expires_at INTEGER NOT NULL,
    reason TEXT NOT NULL,
    PRIMARY KEY (project, name)
) STRICT;

-- Which project a git repository's tasks go to. The project itself is made on its first use.
CREATE TABLE repository (
    location TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    root TEXT,  -- Its first commit.
    project TEXT NOT NULL
) STRICT, WITHOUT ROWID;
