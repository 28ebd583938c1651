"""Measures each performance budget, beside the peers. `docs/performance.md` gives the method."""
