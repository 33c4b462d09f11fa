"""Frames in the store: piled by time, looked up by key, or queued until they fall due."""
