"""The store, the kernel, backups and settings. Nothing here knows a subject."""
