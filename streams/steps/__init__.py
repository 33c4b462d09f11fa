"""Steps are pure: they are handed rows, the time and a store, and touch nothing else."""
