"""Planning a run, carrying it out, and judging what comes back."""
