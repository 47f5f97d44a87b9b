"""Settings, SQL tables, files on disk and job state: what the service and the worker share."""
