"""The one library of accumulators, shared by `aggregate` and `transform`."""
