"""All that talks to the Kubernetes API."""
