"""The facts by action, release and time: how they are filed, and how they are read back."""
