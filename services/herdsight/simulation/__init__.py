"""A simulated pen with its truth, for tests, load and training. Start from `pen.Pen`."""
