"""The gRPC plumbing that all services share."""
