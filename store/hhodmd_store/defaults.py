"""Where a server listens and keeps its things unless told otherwise. The client looks in the same places."""

from pathlib import Path

from platformdirs import user_data_path

HOST = "127.0.0.1"
PORT = 8765
URL = f"http://{HOST}:{PORT}"
KEY_FILE = "admin.key"  # in the data directory


def data_dir() -> Path:
    return user_data_path("hhodmd", appauthor=False)
