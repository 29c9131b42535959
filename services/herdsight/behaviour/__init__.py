"""What each animal did, worked out from its paths. Pure logic: no gRPC, no SQL."""
