-- oldest code: 1

-- Set only for a session: when it counts as departed, unless a heartbeat comes first.
ALTER TABLE agent ADD COLUMN departs_at INTEGER;

-- How far the journal has been searched for things to tell the agent of.
ALTER TABLE ack ADD COLUMN told INTEGER NOT NULL DEFAULT 0;
