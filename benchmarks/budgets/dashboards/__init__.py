"""The dashboards that are compared, each on loopback and behind one interface."""
