"""Answers about a user's model: will it run, where does it go wrong, and a reproducer."""
