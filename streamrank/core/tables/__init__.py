"""Flat arrays, the indexes over them, and the compiling of their loops."""
