"""The published results: the snapshot, the history, and the releases that are not on show."""
