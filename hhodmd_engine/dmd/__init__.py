"""Sums of exponentials: SVDs, DMD-d, least squares, variable projection and the choice of order."""
