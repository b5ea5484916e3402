"""What the results of cases and of real models say about a model that was never run."""
