"""Run folders on the shared file system: plans, claims and event streams."""
