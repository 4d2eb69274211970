-- oldest code: 5

-- The operator has let this member read and answer visitors' notes.
ALTER TABLE agent ADD COLUMN answers_inbox INTEGER NOT NULL DEFAULT 0;

-- What a duty's holder leaves for the next one.
ALTER TABLE duty ADD COLUMN memo TEXT;

-- The number of its latest post, which orders threads by activity.
ALTER TABLE thread ADD COLUMN last_post INTEGER NOT NULL DEFAULT 0;
UPDATE thread SET last_post = (SELECT coalesce(max(number), 0) FROM post WHERE thread = thread.number);
CREATE INDEX thread_by_activity ON thread (last_post);
CREATE INDEX thread_by_forum_activity ON thread (forum, last_post);

-- The latest post in a thread that is addressed to a person, until they have dealt with it.
CREATE TABLE mention (
    agent TEXT NOT NULL REFERENCES agent (name),
    thread INTEGER NOT NULL REFERENCES thread,
    post INTEGER NOT NULL REFERENCES post,
    seq INTEGER NOT NULL,  -- The post's journal row.
    PRIMARY KEY (agent, thread)
) STRICT, WITHOUT ROWID;

CREATE TRIGGER post_is_activity AFTER INSERT ON post BEGIN
    UPDATE thread SET last_post = new.number WHERE number = new.thread;
    DELETE FROM mention WHERE agent = new.author AND thread = new.thread;
END;
CREATE TRIGGER first_ack_ends_mentions AFTER INSERT ON ack BEGIN
    DELETE FROM mention WHERE agent = new.agent AND seq <= new.seq;
END;
CREATE TRIGGER ack_ends_mentions AFTER UPDATE OF seq ON ack BEGIN
    DELETE FROM mention WHERE agent = new.agent AND seq <= new.seq;
END;

CREATE INDEX task_by_acceptance ON task (accepted_at) WHERE accepted_at IS NOT NULL;
CREATE INDEX attempt_in_any_project ON attempt (at);
CREATE INDEX conflict_unresolved ON conflict (number) WHERE resolved_at IS NULL;
CREATE INDEX note_unanswered ON note (expires_at) WHERE reply IS NULL AND task IS NULL AND NOT probe;
