"""`herdsight track`: sends a source to a gateway, and writes what comes back to files."""
