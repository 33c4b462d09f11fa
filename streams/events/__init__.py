"""Events as columns: batches, paths and values. Built on those, in order: `times`, `language` and `shaping`."""
