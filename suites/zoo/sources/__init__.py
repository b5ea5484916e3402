"""The recipes, in a file for each library that defines models."""
