"""From valid events to ranked rows: ledger, tallies, prior, board. No I/O and no clock."""
