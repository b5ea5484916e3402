"""Planning a run, and carrying it out in batches."""
