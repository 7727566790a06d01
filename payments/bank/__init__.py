"""Bank statements in the database. `formats` reads them, `matching` matches them, and the rest books them.

`importing` and `polling` bring statements in. `queue` shows what needs a person, and `review` carries out their
decisions. `coverage.complete_through` and `queue.last_queued` are what holds on dunning go by.
"""
