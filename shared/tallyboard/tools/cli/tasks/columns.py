"""The fields that the tables of `tally task` show."""

BRIEF = "number id title status project"
HELD = f"{BRIEF} claimed_by waiting_for"
LISTED = "number status ready priority project claimed_by untrusted title"
TO_WORK_ON = "number task_id fence expires_at untrusted title repo acceptance body"
DELIVERED = """id agent delivered_at pending verdict untrusted content_sha256 commit url notes
    verdict_notes"""
