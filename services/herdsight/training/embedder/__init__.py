"""Networks that read one animal's crop: embedders, with labels or without, and posture classifiers."""
