"""The parts of tools/bench. See docs/reference/performance.md."""
