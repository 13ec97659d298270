"""Many-to-many machine translation on Ray."""
