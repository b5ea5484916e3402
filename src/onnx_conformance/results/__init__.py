"""The store: rows of results, and the journals that hold them."""
