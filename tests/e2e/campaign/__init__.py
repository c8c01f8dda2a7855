"""A seeded campaign of changes and faults in a real lab. See docs/testing.md."""
