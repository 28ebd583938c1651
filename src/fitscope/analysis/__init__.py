"""Pure functions of recordings, so that the page, the API and the terminal cannot disagree."""
