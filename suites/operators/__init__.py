"""Every operator on its own, in every version and type."""
