"""What every long-running role needs: ports, signals and background jobs."""
