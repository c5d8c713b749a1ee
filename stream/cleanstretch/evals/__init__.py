"""The eval loop: cases, their sandboxed replay, and the release gate."""
