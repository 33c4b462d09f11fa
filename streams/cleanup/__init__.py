"""Applies a `dedupe` step to rows that are already stored, and deletes or restores its duplicates."""
