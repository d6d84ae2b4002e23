"""Deltas added up, per item and over all: for all time, in a window, or fading."""
