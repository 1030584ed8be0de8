"""The parts of record.py: the test network, the programs that run in it, and the plan of a test."""
