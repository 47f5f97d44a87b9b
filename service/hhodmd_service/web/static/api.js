// Requests to the server. The session's cookie goes with each.

export class Problem extends Error {
  constructor({ detail, status, field }) {
    super(detail);
    Object.assign(this, { status, field });
  }
}

export async function request(method, url, { json, body, headers = {} } = {}) {
  let response;
  try {
    response = await fetch(url, {
      method,
      body: json === undefined ? body : JSON.stringify(json),
      headers: json === undefined ? headers : { "Content-Type": "application/json", ...headers },
    });
  } catch {
    throw new Problem({ detail: "The server does not answer. Check that it is running, and try again.", status: 0 });
  }
  if (response.ok) return response;
  const fallback = { detail: `The server answered ${response.status}. Try again.`, status: response.status };
  throw new Problem(await response.json().catch(() => fallback));
}

/** A query in which lists are repeated parameters, and what is not set is left out. */
export function query(options) {
  const pairs = Object.entries(options).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  return new URLSearchParams(pairs.filter(([, value]) => value !== undefined && value !== null));
}

/** One of the slices of web/slices.py: what its header says, and its bytes. */
export async function slice(outline, what, options) {
  const response = await request("GET", `${outline.url}/view/${what}?${query(options)}`);
  return { ...JSON.parse(response.headers.get("X-View")), bytes: await response.arrayBuffer() };
}

/** A slice's fields, each with its scale and the place of every value on it, from 0 to 1. */
export function layersOf({ scales, bytes }) {
  const count = bytes.byteLength / 4 / scales.length;
  return scales.map((scale, index) => ({ scale, shares: new Float32Array(bytes, 4 * count * index, count) }));
}

/**
 * Runs `work` for one wish at a time, then for the newest one if that is another.
 * So a dragged slider builds no queue, and a slow answer never replaces a later one.
 */
export function newestOnly(element, work) {
  let wish, done, running;
  async function run() {
    element.setAttribute("aria-busy", "true");
    while (done !== wish) {
      done = wish;
      await work(JSON.parse(done)).catch(announce);
    }
    element.setAttribute("aria-busy", "false");
    running = undefined;
  }
  return (next) => {
    wish = JSON.stringify(next);
    return wish === done ? running : (running ??= run());
  };
}

let alertTimer;

export function announce(error) {
  const alert = document.getElementById("alert");
  Object.assign(alert, { textContent: error.message, hidden: false });
  clearTimeout(alertTimer);
  alertTimer = setTimeout(() => (alert.hidden = true), 10_000);
}
