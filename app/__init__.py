"""The server: routes, pages, the SQL store, the queue and the live stream."""
