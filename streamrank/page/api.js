// Asking the server. Addresses are relative, so the page works under a proxy's path prefix.
// It polls, since an EventSource cannot send the token as a header.

const TOKEN = `streamrank token ${location.pathname}`;
const PATIENCE_MS = 5000;

/** The server said no. */
export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** There was no answer, or none from streamrank. */
export class Unreachable extends Error {}

export const token = () => sessionStorage.getItem(TOKEN);

export const keepToken = (text) => sessionStorage.setItem(TOKEN, text);

export const onBoard = (board, route) => `boards/${encodeURIComponent(board)}/${route}`;

/** Under "no-cache" the browser sends the last ETag, and reuses its copy on a 304. */
export async function get(path, query = {}, cache = "no-cache") {
  const url = new URL(`v1/${path}`, location);
  url.search = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  let reply, body;
  try {
    reply = await fetch(url, {
      headers: token() ? { Authorization: `Bearer ${token()}` } : {},
      cache,
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    body = await reply.json();
  } catch (cause) {
    throw new Unreachable("The server is out of reach.", { cause });
  }
  if (reply.ok) return body;
  throw reply.status < 500 ? new Refusal(reply.status, body.error) : new Unreachable(body.error);
}

const recent = new Map();

/** As `get`, for long replies that can be a few seconds old. */
export async function getEvery(seconds, path) {
  if (!(performance.now() < recent.get(path)?.until)) {
    recent.set(path, { body: await get(path), until: performance.now() + 1000 * seconds });
  }
  return recent.get(path).body;
}

/** Make a handler for `catch` that answers one status, and passes other errors on. */
export const ifRefused = (status, answer) => (error) => {
  if (error instanceof Refusal && error.status === status) return answer(error);
  throw error;
};
