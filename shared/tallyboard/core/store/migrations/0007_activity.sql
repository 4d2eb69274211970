-- oldest code: 5

-- Journal rows counted by actor and UTC day, as far as the greatest `last_seq`. The board's own
-- are under ''. An upkeep job keeps it, so that writers pay nothing for it.
CREATE TABLE activity (
    agent TEXT NOT NULL,
    day INTEGER NOT NULL,
    changes INTEGER NOT NULL,
    last_seq INTEGER NOT NULL,
    PRIMARY KEY (agent, day)
) STRICT, WITHOUT ROWID;
CREATE INDEX activity_by_seq ON activity (last_seq);
