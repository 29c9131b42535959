"""Sources, decoding, image correction and drawing."""
