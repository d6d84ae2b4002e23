"""A live board over HTTP."""
