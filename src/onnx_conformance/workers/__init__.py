"""Runners, their environments, and the child processes that they live in."""
