"""The meanings of the operators, one module for each family."""
