"""The curl and the Python that do what a job's page does."""

import json
from shlex import quote

from hhodmd_store.documents import JobDocument


def of(job: JobDocument, variable: str, url: str) -> dict[str, str]:
    spec = job.spec.model_dump(mode="json", exclude_unset=True)
    return {"Python": _python(job, spec, variable, url), "curl": _curl(job, spec, variable, url)}


def _python(job: JobDocument, spec: dict[str, object], variable: str, url: str) -> str:
    options = "".join(f", {name}={value!r}" for name, value in spec.items())
    return f"""\
from hhodmd import Client

client = Client({url!r})  # the key comes from HHODMD_API_KEY

# This result
result = client.job({job.id!r}).wait()
modes = result.modes({variable!r})

# The same analysis again
dataset = client.dataset({job.dataset!r})
again = client.analyze(dataset{options})
"""


def _curl(job: JobDocument, spec: dict[str, object], variable: str, url: str) -> str:
    request = json.dumps({"dataset": job.dataset, "spec": spec})
    return f"""\
URL={quote(url)}
JOB=$URL/v1/jobs/{job.id}
KEY="Authorization: Bearer $HHODMD_API_KEY"

# This result
curl -fsS -H "$KEY" "$JOB/result" -o summary.json
curl -fsS -H "$KEY" "$JOB/modes" -o modes.npz \\
  -G --data-urlencode {quote(f"variable={variable}")}

# The same analysis again
curl -fsS -H "$KEY" -H "Prefer: wait=600" "$URL/v1/jobs" \\
  -d {quote(request)}
"""
