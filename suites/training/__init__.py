"""Gradients, optimizers, `training_info`, and training that continues in another framework."""
