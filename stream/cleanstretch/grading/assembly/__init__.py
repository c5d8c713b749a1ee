"""From a trace's events, in any order, to its runs, and from a run to the order in which the agent lived it."""
