"""Gates for CI. A gate passes only on evidence: one that cannot be checked fails, and says why."""
