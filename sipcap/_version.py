"""The release, and the forms of what it writes."""

__version__ = "0.1.0"
# Of summary.json. It rises only if a released key changes its meaning, which the project promises not to do.
SUMMARY_SCHEMA = 1
# Of a result folder. `_facts/migration.py` converts the facts of earlier ones.
FOLDER_SCHEMA = 3
