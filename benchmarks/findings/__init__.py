"""Scripts with one known cause of slowness each, and how often the rules name it."""
