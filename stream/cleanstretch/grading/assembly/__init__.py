"""Groups a trace's events into runs, and puts each run's calls in the order in which the agent saw them."""
