"""Real architectures at reduced width, and pre-processing inside the graph, run end to end."""
