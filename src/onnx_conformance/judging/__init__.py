"""Putting each kind of case to each role, and judging the reply."""
