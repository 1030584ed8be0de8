"""Definitions: from facts to the figures of attempts and streams."""
