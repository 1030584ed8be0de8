"""From steps and attempts to findings, incidents, the limit and whose it is. Enums and numbers: no
sentences."""
