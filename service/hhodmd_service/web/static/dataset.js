// Waits until the file has been read.

import { announce, request } from "./api.js";

const { url } = document.getElementById("converting").dataset;
request("GET", url, { headers: { Prefer: "wait=30" } }).then(() => location.reload(), announce);
