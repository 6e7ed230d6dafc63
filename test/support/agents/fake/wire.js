import { createInterface } from 'node:readline';

const awaited = new Map();

export function send(message) {
  process.stdout.write(`${JSON.stringify(message)}\n`);
}

/** Calls `receive` with each message on stdin. */
export function listen(receive) {
  if (process.argv.includes('--version')) return console.log('1.2.3');
  // Real programs print notices, and every new version has new events.
  process.stdout.write('A notice that is no JSON\n{"type":"new_event","method":"new/event","params":7}\n');
  createInterface({ input: process.stdin }).on('line', (line) => receive(JSON.parse(line)));
}

/** Sends the request that `withId` builds, and resolves when `settle` is called with that id. */
export function ask(withId) {
  const id = `request-${awaited.size}`;
  send(withId(id));
  return new Promise((resolve) => awaited.set(id, resolve));
}

export function settle(id, response) {
  awaited.get(id)(response);
}

export const notify = (method, params) => send({ jsonrpc: '2.0', method, params });
export const call = (method, params) => ask((id) => ({ jsonrpc: '2.0', id, method, params }));

/** Serves JSON-RPC. An unknown method gets an empty result. */
export function serve(methods) {
  listen(async ({ id, method, params, result, error }) => {
    if (!method) return settle(id, result ?? { error });
    if (id === undefined) return;
    try {
      send({ jsonrpc: '2.0', id, result: (await methods[method]?.(params)) ?? {} });
    } catch ({ status = -32603, message }) {
      send({ jsonrpc: '2.0', id, error: { code: status, message } });
    }
  });
}
