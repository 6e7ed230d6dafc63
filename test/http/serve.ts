import { once } from 'node:events';
import { EventSourceParserStream } from 'eventsource-parser/stream';

/** Starts `errand ui`, which ends with the test's world. `get` and `post` return `{ status, headers, body }`. */
export async function serve(world, { port = 0, ...options } = {}) {
  const { child, output, done } = world.start(['ui', '--json', '--port', String(port)], options);
  await Promise.race([once(child.stdout, 'data'), done]);
  const { url, token, mcp_token, link, error } = JSON.parse(output.stdout || '{}');
  if (!url) throw new Error(`errand ui did not start: ${error?.message ?? output.stderr}`);

  const send = (path, { headers, ...init } = {}) =>
    fetch(`${url}/api${path}`, { ...init, headers: { Authorization: `Bearer ${token}`, ...headers } });
  const call = async (path, init) => {
    const response = await send(path, init);
    return { status: response.status, headers: response.headers, body: await response.json() };
  };
  const post = (path, body = {}, headers = {}) =>
    call(path, { method: 'POST', headers, body: typeof body === 'string' ? body : JSON.stringify(body) });

  return {
    url,
    token,
    mcpToken: mcp_token,
    link,
    child,
    port: Number(new URL(url).port),
    get: (path) => call(path),
    post,
    /** Returns the id of the first task. */
    async start(request, path = '/tasks') {
      const { body } = await post(path, request);
      if (body.error) throw new Error(body.error.message);
      return body.task_ids[0];
    },
    outcome: async (id) => (await call(`/tasks/${id}/outcome?wait=60s`)).body.results[0],
    /** Yields `{ id, event, data }`. Leaving the loop closes the connection. */
    async *events(query, headers = {}) {
      const { body } = await send(`/events?${query}`, { headers });
      for await (const message of body
        .pipeThrough(new TextDecoderStream())
        .pipeThrough(new EventSourceParserStream())) {
        yield { ...message, data: JSON.parse(message.data) };
      }
    },
    close(signal = 'SIGINT') {
      child.kill(signal);
      return done;
    },
  };
}

/** Gives the world's user the identity that git needs for the commits of a landing. */
export function setIdentity(world) {
  world.write(`${world.home}/.gitconfig`, '[user]\nname = test\nemail = test@example.com\n');
}
