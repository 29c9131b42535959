"""The API, generated from protos/ by `make protos`."""
