-- oldest code: 5

-- What a check said when it failed, before the same attempt mended it.
ALTER TABLE delivery ADD COLUMN mended TEXT;
-- Its content is stored, and is UTF-8. SQL cannot tell, so it is NULL until an upkeep job has looked.
ALTER TABLE delivery ADD COLUMN is_text INTEGER;

UPDATE delivery SET is_text = true WHERE verify_mode = 'stored' AND (
    SELECT CASE WHEN length(content) <= 2000 THEN NOT instr(content, x'00')
        AND CAST(content AS TEXT) NOT GLOB '*[^' || char(1) || '-' || char(127) || ']*' END
    FROM artifact WHERE sha256 = content_sha256
);
CREATE INDEX delivery_unread ON delivery (number) WHERE is_text IS NULL AND verify_mode = 'stored';

-- Search. A *remark* is something that was said in the work on a task. Its number is 8 times its
-- source's, plus its kind's place in board/forum/remarks.py. Each view below gives one kind.
CREATE VIRTUAL TABLE remark USING fts5(
    body, task UNINDEXED, author UNINDEXED, tokenize = "porter unicode61 remove_diacritics 2"
);

CREATE VIEW delivery_remark (source, number, task, author, body) AS
SELECT number, number * 8, task, agent,
    coalesce(summary || char(10), '') || coalesce(notes || char(10), '') || coalesce((
        SELECT substr(CAST(content AS TEXT), 1, 20000) FROM artifact
        WHERE sha256 = content_sha256 AND is_text
    ), '')
FROM delivery;

CREATE VIEW verdict_remark (source, number, task, author, body) AS
SELECT number, number * 8 + 1, task,
    coalesce(verdict_by, (SELECT min(agent) FROM approval WHERE delivery = d.number)),
    coalesce(verdict_notes, '') || coalesce(char(10) || (
        SELECT group_concat(notes, char(10)) FROM approval
        WHERE delivery = d.number AND notes IS NOT d.verdict_notes
    ), '') AS body
FROM delivery d WHERE body != '';

CREATE VIEW return_remark (source, number, task, author, body) AS
SELECT number, number * 8 + 2, task, lander, g.notes
FROM landing g JOIN delivery ON number = g.delivery WHERE g.state = 'returned';

CREATE VIEW mended_remark (source, number, task, author, body) AS
SELECT number, number * 8 + 3, task, agent, mended FROM delivery WHERE mended != '';

CREATE VIEW question_remark (source, number, task, author, body) AS
SELECT number, number * 8 + 4, task, asker,
    text || coalesce(char(10) || (SELECT group_concat(value, char(10)) FROM json_each(options)), '')
FROM question
UNION ALL
SELECT number, number * 8 + 5, task, answered_by, answer FROM question WHERE answer NOT NULL;

CREATE VIEW lease_remark (fence, number, task, author, body) AS
SELECT fence, ((task << 24) + fence) * 8 + 6, task, agent, notes FROM lease l
WHERE notes != '' AND (state = 'failed' OR state = 'released' OR state = 'handed_off')
    AND (SELECT (notes, state) = (l.notes, l.state) FROM lease
        WHERE task = l.task AND fence = l.fence - 1) IS NOT true;

-- Release 0.1.0 kept an imported issue's comments in its task's metadata.
CREATE VIEW comment_remark (source, number, task, author, body) AS
SELECT number, number * 8 + 7, number, author, (
    SELECT group_concat(atom, char(10)) FROM json_tree(metadata, '$.comments')
    WHERE key IN ('text', 'body') AND type = 'text'
) AS said
FROM task WHERE external_id NOT NULL AND said NOT NULL;

INSERT INTO remark (rowid, task, author, body) SELECT number, task, author, body FROM delivery_remark;
INSERT INTO remark (rowid, task, author, body) SELECT number, task, author, body FROM verdict_remark;
INSERT INTO remark (rowid, task, author, body) SELECT number, task, author, body FROM return_remark;
INSERT INTO remark (rowid, task, author, body) SELECT number, task, author, body FROM question_remark;
INSERT INTO remark (rowid, task, author, body) SELECT number, task, author, body FROM lease_remark;
INSERT INTO remark (rowid, task, author, body) SELECT number, task, author, body FROM comment_remark;

CREATE TRIGGER delivery_indexed AFTER INSERT ON delivery BEGIN
    INSERT INTO remark (rowid, task, author, body)
    SELECT number, task, author, body FROM delivery_remark WHERE source = new.number
    UNION ALL
    SELECT number, task, author, body FROM mended_remark WHERE source = new.number;
END;

CREATE TRIGGER delivery_text_changed AFTER UPDATE OF summary, notes, mended, is_text ON delivery
BEGIN
    DELETE FROM remark WHERE rowid IN (new.number * 8, new.number * 8 + 3);
    INSERT INTO remark (rowid, task, author, body)
    SELECT number, task, author, body FROM delivery_remark WHERE source = new.number
    UNION ALL
    SELECT number, task, author, body FROM mended_remark WHERE source = new.number;
END;

CREATE TRIGGER content_gone AFTER DELETE ON artifact BEGIN
    UPDATE delivery SET is_text = false
    WHERE content_sha256 = old.sha256 AND verify_mode = 'stored';
END;

CREATE TRIGGER verdict_indexed AFTER UPDATE OF verdict_notes ON delivery
WHEN new.verdict_notes IS NOT old.verdict_notes BEGIN
    DELETE FROM remark WHERE rowid IN (new.number * 8 + 1);
    INSERT INTO remark (rowid, task, author, body)
    SELECT number, task, author, body FROM verdict_remark WHERE source = new.number;
END;

CREATE TRIGGER approval_indexed AFTER INSERT ON approval BEGIN
    DELETE FROM remark WHERE rowid IN (new.delivery * 8 + 1);
    INSERT INTO remark (rowid, task, author, body)
    SELECT number, task, author, body FROM verdict_remark WHERE source = new.delivery;
END;

CREATE TRIGGER approval_text_changed AFTER UPDATE OF notes ON approval BEGIN
    DELETE FROM remark WHERE rowid IN (new.delivery * 8 + 1);
    INSERT INTO remark (rowid, task, author, body)
    SELECT number, task, author, body FROM verdict_remark WHERE source = new.delivery;
END;

CREATE TRIGGER return_indexed AFTER INSERT ON landing WHEN new.state = 'returned' BEGIN
    DELETE FROM remark WHERE rowid IN (new.delivery * 8 + 2);
    INSERT INTO remark (rowid, task, author, body)
    SELECT number, task, author, body FROM return_remark WHERE source = new.delivery;
END;

CREATE TRIGGER return_text_changed AFTER UPDATE OF notes ON landing BEGIN
    DELETE FROM remark WHERE rowid IN (new.delivery * 8 + 2);
    INSERT INTO remark (rowid, task, author, body)
    SELECT number, task, author, body FROM return_remark WHERE source = new.delivery;
END;

CREATE TRIGGER question_indexed AFTER INSERT ON question BEGIN
    DELETE FROM remark WHERE rowid IN (new.number * 8 + 4);
    INSERT INTO remark (rowid, task, author, body)
    SELECT number, task, author, body FROM question_remark WHERE source = new.number;
END;

CREATE TRIGGER question_text_changed AFTER UPDATE OF text, options, answer ON question BEGIN
    DELETE FROM remark WHERE rowid IN (new.number * 8 + 4, new.number * 8 + 5);
    INSERT INTO remark (rowid, task, author, body)
    SELECT number, task, author, body FROM question_remark WHERE source = new.number;
END;

CREATE TRIGGER lease_indexed AFTER UPDATE OF notes ON lease WHEN new.notes NOT NULL BEGIN
    DELETE FROM remark WHERE rowid IN (((new.task << 24) + new.fence) * 8 + 6);
    INSERT INTO remark (rowid, task, author, body)
    SELECT number, task, author, body FROM lease_remark WHERE task = new.task AND fence = new.fence;
END;

CREATE TRIGGER comments_changed AFTER UPDATE OF metadata ON task
WHEN EXISTS (SELECT 1 FROM remark WHERE rowid = new.number * 8 + 7) BEGIN
    DELETE FROM remark WHERE rowid IN (new.number * 8 + 7);
    INSERT INTO remark (rowid, task, author, body)
    SELECT number, task, author, body FROM comment_remark WHERE source = new.number;
END;

-- In `term`, an agent is -2 times its number, and a forum one less than that.
INSERT INTO metadata_to_index SELECT number * -2, metadata FROM agent;
INSERT INTO metadata_to_index SELECT number * -2 - 1, metadata FROM forum;

CREATE TRIGGER agent_indexed AFTER INSERT ON agent BEGIN
    INSERT INTO metadata_to_index VALUES (new.number * -2, new.metadata);
END;

CREATE TRIGGER agent_metadata_changed AFTER UPDATE OF metadata ON agent BEGIN
    DELETE FROM term WHERE document = new.number * -2;
    INSERT INTO metadata_to_index VALUES (new.number * -2, new.metadata);
END;

CREATE TRIGGER forum_indexed AFTER INSERT ON forum BEGIN
    INSERT INTO metadata_to_index VALUES (new.number * -2 - 1, new.metadata);
END;

CREATE TRIGGER forum_metadata_changed AFTER UPDATE OF metadata ON forum BEGIN
    DELETE FROM term WHERE document = new.number * -2 - 1;
    INSERT INTO metadata_to_index VALUES (new.number * -2 - 1, new.metadata);
END;

-- An accepted delivery that something may be learnt from. An upkeep job makes the entry.
CREATE TABLE lesson (
    delivery INTEGER PRIMARY KEY REFERENCES delivery,
    is_due INTEGER NOT NULL DEFAULT 1,
    entry INTEGER REFERENCES entry
) STRICT;
CREATE INDEX lesson_due ON lesson (delivery) WHERE is_due;
CREATE UNIQUE INDEX lesson_by_entry ON lesson (entry) WHERE entry IS NOT NULL;

CREATE TRIGGER hard_work_accepted AFTER UPDATE OF verdict ON delivery
WHEN new.verdict = 'accepted' AND old.verdict IS NOT 'accepted' AND (
    new.fence > 1 OR new.mended != '' OR EXISTS (SELECT 1 FROM question WHERE task = new.task)
) BEGIN
    INSERT INTO lesson (delivery) VALUES (new.number);
END;
