"""Conditions on a task `t` that lists, the queue and plans share."""

HAS_LABEL = "EXISTS (SELECT 1 FROM json_each(t.labels) WHERE value = :label)"
PLAN_ID = "(SELECT id FROM plan WHERE id = :plan OR number = :plan OR campaign_id = :plan)"
IN_PLAN = f"t.number IN (SELECT task FROM step WHERE plan = {PLAN_ID})"
