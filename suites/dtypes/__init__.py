"""What is about types as such: the Cast matrix, and probes for silent narrowing."""
