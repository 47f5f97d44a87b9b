"""Jobs whose right answer is known, and one that stays inside LAPACK."""

import io
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np
import psutil

from hhodmd_engine import load
from tests.ops.processes import until
from tests.support import DT, wave

_NOISE = 1e-3
_TIMES = DT * np.arange(600)


@dataclass(frozen=True)
class Tone:
    """A travelling wave with a little noise. Its frequency tells one job's result from another's."""

    frequency: float = 10.0
    fits: int = 1  # each adds about 15 ms of computing

    @property
    def spec(self):
        return {"d": list(range(200, 200 + self.fits)), "svd_tol": 1e-2}

    def values(self):
        clean = wave(_TIMES, frequency=self.frequency)
        return clean + _NOISE * np.random.default_rng(0).standard_normal(clean.shape)

    def compressed(self):
        """As a file that a worker must convert."""
        np.savez_compressed(file := io.BytesIO(), self.values())
        return file.getvalue()

    def submit(self, http, **request):
        return http.submit(http.upload(self.values())["id"], spec=self.spec, **request)["id"]

    def check(self, http, job_id):
        """The job's document, once it has succeeded with the right result."""
        job = http.job(job_id, wait=120)
        assert job["status"] == "succeeded", job
        with NamedTemporaryFile() as file:
            Path(file.name).write_bytes(http.get(f"/v1/jobs/{job_id}/result.npz").raise_for_status().content)
            result = load(file.name)
            np.testing.assert_allclose(result.reconstruct("v0"), wave(_TIMES, frequency=self.frequency), atol=_NOISE)
        summary = http.get(f"/v1/jobs/{job_id}/result").raise_for_status().json()
        assert summary == result.summary().model_dump(mode="json")
        assert abs(summary["clusters"][0]["modes"][0]["frequency"] - self.frequency) < 1e-3
        return job


def stuck_in_lapack(site):
    """(job id, worker, child) of a job that has entered the decompositions of its large matrices, a minute's work."""
    noise = np.random.default_rng(0).standard_normal((20, 4000))
    spec = {"method": "hodmd", "refine": False, "d": 1300, "svd_tol": 1e-8}
    job = site.http.submit(site.http.upload(noise)["id"], spec=spec)["id"]
    worker, child = until(site.computing)[0]
    until(lambda: child.cpu_times().user > 1 and "blas" in _running_library(child))
    return job, worker, child


def _running_library(process):
    """The file whose code the main thread is in. Linux shows the program counter of a stopped process."""
    process.suspend()
    try:
        until(lambda: process.status() == psutil.STATUS_STOPPED)
        state = until(lambda: Path(f"/proc/{process.pid}/syscall").read_text().split()[1:])
    finally:
        process.resume()
    for line in Path(f"/proc/{process.pid}/maps").read_text().splitlines():
        start, end = (int(address, 16) for address in line.split()[0].split("-"))
        if start <= int(state[-1], 16) < end:
            return line.split()[-1]
    return ""
