"""The case generators."""
