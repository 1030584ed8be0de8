"""The public tables, and the folder that holds a result."""
