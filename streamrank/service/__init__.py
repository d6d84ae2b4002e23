"""The live board: a source is consumed without end, and HTTP answers from the result."""
