"""Assigns tracklets to animals. Pure logic: no gRPC, no SQL."""
