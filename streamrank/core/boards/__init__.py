"""Items in order of score, and every read of them."""
