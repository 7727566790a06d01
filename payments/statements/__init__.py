"""Bank statements, in plain Python: two sources, one shape, one matcher.

`exchange_file.read_statement` and `tbank.StatementClient.fetch` both give a `statement.Statement`.
`matching.match_transfers` says which invoices its transfers pay.
"""
