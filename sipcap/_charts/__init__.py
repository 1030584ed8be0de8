"""Altair charts of a run."""
