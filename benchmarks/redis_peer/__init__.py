"""The peer for HTTP reads: FastAPI over a Redis sorted set, under a fixed prior.

`board` holds each item's negated score, so that ties run in the order of ids. `tallies` holds its
"count sum", `ledger` each key's latest vote, and `totals` the prior and the number of votes.
"""
