import pytest

from streams.steps.aggregate import grid_shard, intake, panes, rounds
from streams.steps.aggregate.storage import frames, leaves, piles, queue


@pytest.fixture
def cramped(monkeypatch):
    """Limits so small that a few hundred events split piles, merge segments, miss the cache and close in slices."""
    monkeypatch.setattr(piles, "LEAF_WEIGHT", 40)
    monkeypatch.setattr(piles, "SHEAF_WEIGHT", 16)
    monkeypatch.setattr(piles, "SHEAF_TIMES", 4)
    monkeypatch.setattr(piles, "MANY_FRESH_TIMES", 1)
    monkeypatch.setattr(panes, "FAR_SLIDES", 0)
    monkeypatch.setattr(grid_shard, "MOST_ROUNDS", 1)
    monkeypatch.setattr(rounds, "LEAF_WEIGHT", 40)
    monkeypatch.setattr(leaves, "MOST_SEGMENTS", 3)
    monkeypatch.setattr(leaves, "CACHE_WEIGHT", leaves.Leaf.in_memory + 30)
    monkeypatch.setattr(queue, "SLICE_ROWS", 60)
    monkeypatch.setattr(queue, "RUNS_IN_MEMORY", 0)
    monkeypatch.setattr(intake, "SLICE_ROWS", 30)
    monkeypatch.setattr(frames, "WORTH_COMBINING", 10)
