"""Scores for detectors, embedders and tracks."""
