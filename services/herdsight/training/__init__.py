"""Export and training: the only code that imports torch."""
