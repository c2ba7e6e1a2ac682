"""Tasks, a tiny transformer, and training that can be watched and stopped."""
