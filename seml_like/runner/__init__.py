"""The compute-node side: claims an experiment, runs its script and keeps the journal."""
