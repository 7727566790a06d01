"""Fiscal receipts: `owing` decides which are due, `sending` and `notices` follow each to its end."""
