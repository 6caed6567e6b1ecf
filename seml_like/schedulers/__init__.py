"""Slurm, LSF and local processes: build argument lists and parse replies."""
