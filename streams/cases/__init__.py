"""Test cases for pipelines, written in YAML."""
