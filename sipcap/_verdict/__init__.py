"""Judges the steps, and puts the capacity into words."""
