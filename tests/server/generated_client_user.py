"""The main job through a client that openapi-python-client made: python THIS URL KEY FILE. Prints what it got."""

import json
import sys
from io import BytesIO
from pathlib import Path

from generated import AuthenticatedClient, models
from generated.api.campaigns import get_table
from generated.api.datasets import get_snapshots, import_dataset, upload_dataset
from generated.api.figures_and_exports import get_export, get_figure
from generated.api.jobs import change_job, list_jobs, rerun_job, submit_job
from generated.api.results import get_modes, get_result_file, get_summary
from generated.api.resumable_uploads import continue_upload, create_upload, get_upload_offset
from generated.types import File

url, key, path = sys.argv[1:]
client = AuthenticatedClient(url, key, raise_on_unexpected_status=True, httpx_args={"trust_env": False})
body, names = Path(path).read_bytes(), ["T", "OH"]

whole = upload_dataset.sync(client=client, body=File(BytesIO(body)), dt=1e-3, names=names)
upload = create_upload.sync(client=client, upload_length=len(body), body=File(BytesIO(body[:100])))
offset = int(get_upload_offset.sync_detailed(upload.id, client=client).headers["Upload-Offset"])
continue_upload.sync(upload.id, client=client, body=File(BytesIO(body[offset:])), upload_offset=offset)
request = models.ImportRequest(upload=upload.id, description=models.Description(dt=1e-3, names=names))
dataset = import_dataset.sync(client=client, body=request)

summaries = {}
for spec in (models.Spec(), models.Spec(d=[2, 3], svd_tol=1e-6)):
    job = submit_job.sync(client=client, body=models.JobRequest(dataset=dataset.id, spec=spec), prefer="wait=120")
    summaries[job.id] = get_summary.sync(job.id, client=client).to_dict()

files = {
    "result.npz": get_result_file.sync(job.id, client=client),
    "modes.npz": get_modes.sync(job.id, client=client, variable="OH", index=[0]),
    "snapshots.npz": get_snapshots.sync(dataset.id, client=client, variable="T"),
    "spectrum.png": get_figure.sync(job.id, models.GetFigureKind.SPECTRUM, client=client, dpi=30),
    "result.mat": get_export.sync(job.id, models.GetExportName.RESULT_MAT, client=client),
}
for name, file in files.items():
    Path(name).write_bytes(file.payload.read())
listed = list_jobs.sync(client=client, dataset=dataset.id).to_dict()["items"]
change_job.sync(job.id, client=client, body=models.JobChange(tags=["generated"]))
rerun_job.sync(job.id, client=client, body=models.RerunRequest(name="again"), prefer="wait=120")
runs = get_table.sync(client=client, tag=["generated"]).items
assert [(run.name, bool(run.frequency)) for run in runs] == [("upload", True), ("again", True)]
print(json.dumps({"digests": [whole.sha256, dataset.sha256], "summaries": summaries, "jobs": listed}))
