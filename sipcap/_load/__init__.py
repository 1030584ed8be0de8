"""Finds the steps of a load test in the times of its attempts."""
