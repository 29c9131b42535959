"""The tracking service: boxes in, tracklets out."""
