"""What physically oscillates, with error bars; and how that changes in time."""
