"""Which votes count. Events go in, and signed deltas come out."""
