"""Whether a changed model is still the same, and where it drifts. docs/compare.md has the method."""
