"""From the sketch to models: DMD-d, the paper's fit, and our refinement of it."""
