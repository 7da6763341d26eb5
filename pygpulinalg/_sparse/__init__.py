"""Our own sparse arrays."""
