"""Slurm 17.11 to 25.11, with only the flags that all of them have."""
