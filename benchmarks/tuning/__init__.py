"""Whether tuning gains what it claims, and claims nothing where there is nothing to gain."""
