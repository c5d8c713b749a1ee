"""Reading an agent's English: what it says was done, and the figures it gives. No model, and linear time."""
