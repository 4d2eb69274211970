-- oldest code: 5

-- The base that its approved work lands on, such as origin/main. NULL if it does not land.
ALTER TABLE project ADD COLUMN lands_on TEXT;
-- Whose approval counts there: human or agent.
ALTER TABLE project ADD COLUMN land_review TEXT;
CREATE INDEX project_landing ON project (key) WHERE lands_on IS NOT NULL;

-- Whether the last edit that set `review` was a person's. NULL if there was none.
ALTER TABLE task ADD COLUMN auto_chosen INTEGER;
-- A person chose `review: auto` for this run or campaign.
ALTER TABLE plan ADD COLUMN auto_chosen INTEGER NOT NULL DEFAULT 0;
-- A gate is to hold this run's tasks once they are planned.
ALTER TABLE plan ADD COLUMN approve_plan INTEGER NOT NULL DEFAULT 0;

-- The delivered task that it is about, if any.
ALTER TABLE trouble ADD COLUMN task INTEGER REFERENCES task;

-- A job that one process does at a time. `project` is '' if it has none.
CREATE TABLE duty (
    project TEXT NOT NULL,
    name TEXT NOT NULL,
    holder TEXT NOT NULL REFERENCES agent (name),
    fence INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    PRIMARY KEY (project, name)
) STRICT;

-- A verdict that lets a delivery land.
CREATE TABLE approval (
    delivery INTEGER NOT NULL REFERENCES delivery,
    agent TEXT NOT NULL REFERENCES agent (name),
    task_revision INTEGER NOT NULL,
    approved_at INTEGER NOT NULL,
    notes TEXT,
    PRIMARY KEY (delivery, agent)
) STRICT;

-- A commit that passed the check, recorded before it is pushed.
CREATE TABLE candidate (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    project TEXT NOT NULL REFERENCES project (key),
    state TEXT NOT NULL,  -- pushing, landed or abandoned.
    onto TEXT NOT NULL,  -- The base's commit that it follows.
    commit_id TEXT NOT NULL,
    tree TEXT NOT NULL,
    ticket TEXT NOT NULL,  -- The git ref that its push uses up.
    checked TEXT NOT NULL,  -- JSON: the check's run.
    checked_by TEXT NOT NULL REFERENCES agent (name)
) STRICT;
-- Prevents a second push while the outcome of one is unknown.
CREATE UNIQUE INDEX one_unsettled_candidate ON candidate (project) WHERE state = 'pushing';

-- What the queue has done with a delivery.
CREATE TABLE landing (
    delivery INTEGER PRIMARY KEY REFERENCES delivery,
    state TEXT,  -- testing, pushing, landed or returned. NULL until then.
    weight_needed INTEGER NOT NULL DEFAULT 1,  -- Of an approval: see board/tasks/queueing.py.
    candidate INTEGER REFERENCES candidate,  -- NULL once landed, if it was merged by hand.
    approved_by TEXT REFERENCES agent (name),  -- NULL once landed, if it needed no review.
    lander TEXT REFERENCES agent (name),
    reverted_by INTEGER REFERENCES task,  -- The latest task that was posted to revert it.
    commit_id TEXT,
    changes_sha256 TEXT,  -- The artifact that shows what changed since the last approval.
    cause TEXT,
    notes TEXT
) STRICT;
CREATE INDEX landing_under_way ON landing (state) WHERE state = 'testing' OR state = 'pushing';
CREATE INDEX landing_by_commit ON landing (commit_id) WHERE state = 'landed';
CREATE INDEX landing_by_revert ON landing (reverted_by) WHERE reverted_by IS NOT NULL;
