"""The work of one partition of a source, step or sink, the same on a worker and in a local run."""
