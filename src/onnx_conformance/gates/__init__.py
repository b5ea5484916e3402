"""What passes or fails a run: its expectations, and its difference from an earlier run."""
