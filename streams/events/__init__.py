"""Events as columns: batches, paths, values, conditions and time."""
