"""A seeded campaign of changes and faults in a real lab. See docs/development/testing.md."""
