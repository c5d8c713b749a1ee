"""Speed, memory and the soak test. docs/performance.md gives the method."""
