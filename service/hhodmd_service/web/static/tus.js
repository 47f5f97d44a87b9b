// A resumable upload. After a break it asks the server how much has arrived, and goes on from there.

import { request } from "./api.js";

const TUS = { "Tus-Resumable": "1.0.0" };
const PIECE_BYTES = 32 * 2 ** 20;
const PAUSES_SECONDS = [0.5, 1, 2, 4, 8, 15, 30];
const PASSING = [0, 408, 409, 423, 429, 502, 503, 504];

/** Returns the upload's id. */
export async function upload(file, onProgress) {
  const filename = btoa(String.fromCharCode(...new TextEncoder().encode(file.name)));
  const headers = { ...TUS, "Upload-Length": file.size, "Upload-Metadata": `filename ${filename}` };
  const { id } = await (await request("POST", "/v1/uploads", { headers })).json();
  const url = `/v1/uploads/${id}`;
  for (let offset = 0, failures = 0; offset < file.size; ) {
    onProgress(offset / file.size);
    try {
      if (failures) offset = offsetOf(await request("HEAD", url, { headers: TUS }));
      offset = offsetOf(await sendPiece(url, file, offset));
      failures = 0;
    } catch (problem) {
      if (!PASSING.includes(problem.status) || failures === PAUSES_SECONDS.length) throw problem;
      await new Promise((resume) => setTimeout(resume, 1000 * PAUSES_SECONDS[failures++]));
    }
  }
  return id;
}

function sendPiece(url, file, offset) {
  const headers = { ...TUS, "Upload-Offset": offset, "Content-Type": "application/offset+octet-stream" };
  return request("PATCH", url, { headers, body: file.slice(offset, offset + PIECE_BYTES) });
}

const offsetOf = (response) => Number(response.headers.get("Upload-Offset"));
