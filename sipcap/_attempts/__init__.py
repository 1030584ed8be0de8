"""From facts to one row for each attempt and stream. RFC 6076 is here."""
