"""Drives the real programs on a real Slurm, for the end-to-end tests and the fault run."""
