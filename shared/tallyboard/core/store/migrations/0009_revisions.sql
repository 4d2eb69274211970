-- oldest code: 5

-- A JSON object of the values that a write keeps for its later statements.
ALTER TABLE op ADD COLUMN kept TEXT;

-- Grows each time the task's text changes.
ALTER TABLE task ADD COLUMN revision INTEGER NOT NULL DEFAULT 1;
-- The task's revision when the work began. NULL if that is not known.
ALTER TABLE lease ADD COLUMN task_revision INTEGER;
-- The task's revision when the work began. NULL if that is not known.
ALTER TABLE delivery ADD COLUMN task_revision INTEGER;
