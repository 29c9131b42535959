"""Model files, and the Triton and embedded back ends that run them."""
