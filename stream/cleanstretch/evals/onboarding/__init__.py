"""A team's first day: drafting a policy, and finding out what its traces lack."""
