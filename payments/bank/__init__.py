"""Bank statements in the database. `payments.statements` reads and matches them; this package books them.

`importing` and `polling` bring statements in. `queue` shows what needs a person, and `review` carries out their
decisions. `coverage.complete_through` and `queue.last_queued` are what holds on dunning go by.
"""
