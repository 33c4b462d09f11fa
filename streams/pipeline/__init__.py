"""The pipeline file: its model, its loading and its graph."""
