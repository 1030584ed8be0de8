"""From measures to findings, incidents, the limit and whose it is. Enums and numbers: no sentences."""
