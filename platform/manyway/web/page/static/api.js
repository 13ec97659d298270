// The server's APIs. Addresses are relative, so the page also works under a proxy's prefix.

const KEY = "manyway.key";
const POLL_MS = 700;

export const key = {
  get: () => sessionStorage.getItem(KEY),
  set: (value) => sessionStorage.setItem(KEY, value),
  forget: () => sessionStorage.removeItem(KEY),
};

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

async function call(path, body, signal) {
  const scheme = path.startsWith("v2/") ? "DeepL-Auth-Key" : "Bearer";
  const headers = key.get() ? { Authorization: `${scheme} ${key.get()}` } : {};
  if (body && !(body instanceof FormData)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  const response = await fetch(path, { method: body ? "POST" : "GET", headers, body, signal }).catch(() => {
    throw new Refusal(0, "The server cannot be reached.");
  });
  if (response.ok) return response;
  const answer = await response.json().catch(() => ({}));
  throw new Refusal(response.status, answer.error ?? answer.message ?? `The server answered ${response.status}.`);
}

/** The targets of each source. */
export async function directions() {
  return (await (await call("v1/languages")).json()).directions;
}

/** One result for each target. */
export async function translateText(text, source, targets, alternatives, signal) {
  const body = { text, source: source || null, target: targets, alternatives };
  return (await (await call("v1/translate", body, signal)).json()).translations;
}

/** The translated file as a blob, and its last status. */
export async function translateFile(file, source, target, onProgress, signal) {
  const form = new FormData();
  form.set("file", file);
  form.set("target_lang", target);
  if (source) form.set("source_lang", source);
  const { document_id, document_key } = await (await call("v2/document", form, signal)).json();
  const path = `v2/document/${document_id}`;
  for (;;) {
    const status = await (await call(path, { document_key }, signal)).json();
    if (status.status === "error") throw new Refusal(400, status.error_message);
    if (status.status === "done") {
      return { blob: await (await call(`${path}/result`, { document_key }, signal)).blob(), status };
    }
    onProgress(status.progress);
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
}
