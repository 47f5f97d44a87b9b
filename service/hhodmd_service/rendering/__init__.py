"""Figures, exports and the web view's slices are made in processes apart, so that none can swell or stall the API."""
