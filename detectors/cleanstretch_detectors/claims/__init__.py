"""Whether what a run has done backs what the agent says."""
