-- oldest code: 1

-- Set only for a session: when it counts as departed, unless a heartbeat comes first.
ALTER TABLE agent ADD COLUMN departs_at INTEGER;
CREATE INDEX agent_by_departure ON agent (departs_at);

-- For revoking an agent.
CREATE INDEX task_by_assignee ON task (assignee) WHERE assignee IS NOT NULL;
CREATE INDEX task_by_reviewer ON task (reviewer) WHERE reviewer IS NOT NULL;

-- How far the journal has been searched for things to tell the agent of.
ALTER TABLE ack ADD COLUMN told INTEGER NOT NULL DEFAULT 0;
