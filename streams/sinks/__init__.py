"""Where outputs leave the pipeline."""
