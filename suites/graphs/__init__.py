"""Graphs of several nodes: what optimizers rewrite, dynamic shapes, and the structure of a model."""
