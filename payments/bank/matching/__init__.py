"""Which invoices a transfer pays, in plain Python. Start at `matcher.match_transfers`."""
