"""The conditions and expressions of a pipeline file, compiled to Polars."""
