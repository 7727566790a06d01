"""Giving money back: `requests` commits the intent, `sending` calls the gateway, `outcomes` records its answer,
`booking` changes the books, and `cabinet` finds refunds that were made at the gateway."""
