"""One family of detectors: its parts, presets, trainer and pruning, and the import of other detectors."""
