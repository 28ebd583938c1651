"""Times the ways of calling a model. `docs/latency.md` says what each figure means."""
