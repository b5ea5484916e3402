"""Quantized graphs, as quantizers write them and as runtimes fuse them."""
