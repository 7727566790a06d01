"""Bank statements and the transfers in them."""
