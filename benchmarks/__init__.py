"""Measurements and drills on a real MongoDB and a real Slurm."""
