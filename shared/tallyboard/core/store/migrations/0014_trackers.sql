-- oldest code: 5

-- How its work lands: push or pull-request. NULL if it does not land.
ALTER TABLE project ADD COLUMN land_mode TEXT;

-- What an importer last saw of a task's issue, so that it can tell whose change a difference is.
CREATE TABLE origin (
    task INTEGER PRIMARY KEY REFERENCES task,
    memo TEXT NOT NULL
) STRICT;

-- A stranger wrote it on another tracker.
ALTER TABLE post ADD COLUMN untrusted INTEGER NOT NULL DEFAULT 0;
-- What it is called on that tracker, so that it is imported once.
ALTER TABLE post ADD COLUMN external_id TEXT;

-- A task's pull request on a forge.
CREATE TABLE pull (
    task INTEGER PRIMARY KEY REFERENCES task,
    state TEXT NOT NULL,  -- open; closed, with its task unfinished; or done.
    number INTEGER NOT NULL,
    url TEXT NOT NULL,
    delivery INTEGER NOT NULL REFERENCES delivery,  -- The latest that its branch was given.
    commit_id TEXT NOT NULL,  -- That delivery's commit on the branch.
    heard TEXT NOT NULL  -- JSON: the ids of the reviews and comments that an agent has been sent.
) STRICT;
CREATE INDEX pull_watched ON pull (task) WHERE state != 'done';

-- JSON: the pull request that it was offered in, and what the forge said when that was merged.
ALTER TABLE landing ADD COLUMN pull TEXT;
