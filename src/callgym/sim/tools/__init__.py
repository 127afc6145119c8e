"""Which tools a task offers: all of its own, as many as a budget allows, or a search that finds them."""
