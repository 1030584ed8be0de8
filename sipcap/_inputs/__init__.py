"""Readers of the text files that users hand in: steps, claims and sysstat's reports."""
