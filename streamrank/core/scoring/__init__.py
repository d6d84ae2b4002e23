"""Priors and scores, as functions of counts."""
