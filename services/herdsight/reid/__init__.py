"""The reid service: crops in, embeddings out."""
