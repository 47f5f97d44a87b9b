"""Which variables belong together, and which few recover the rest."""
