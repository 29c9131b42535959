"""The gateway: stitches detection, tracking and reid into named animals."""
