"""The detection service: an image in, boxes out."""
