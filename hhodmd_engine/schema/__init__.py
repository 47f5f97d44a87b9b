"""What users give and get, as pydantic models, and the errors. Nothing here imports NumPy."""
