"""What a tool call did and whether it worked, for every detector to use."""
