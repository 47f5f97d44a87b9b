import subprocess
import sys
from contextlib import ExitStack

from tests.ops.processes import SmallDisk
from tests.ops.site import Site
from tests.ops.test_files import fill
from tests.server.running import environment
from tests.support import wave


def test_with_no_byte_left_deleting_works_and_a_new_server_says_why_it_cannot_start(tmp_path):
    with ExitStack() as cleanup:
        disk = SmallDisk(cleanup, tmp_path / "data", megabytes=64)
        http = Site(cleanup, tmp_path, disk=disk).start().http
        for dataset in [http.upload(wave())["id"] for _ in range(5)]:
            fill(disk.root / "filler")
            assert http.delete(f"/v1/datasets/{dataset}").status_code == 204

        fill(disk.root / "filler")
        command = [*disk.prefix, sys.executable, "-m", "hhodmd", "serve", "--port", "0"]
        variables = environment(data_dir=tmp_path / "data" / "new")
        refused = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=60)
        assert "Free some space" in refused.stderr
