import { once } from 'node:events';
import { createServer, request as httpRequest } from 'node:http';
import { connect } from 'node:net';

export const PROXY_PASSWORD = 'not-a-real-password';

/**
 * A company's proxy, which asks for a password. It takes every name under `.test` to the same port on loopback, and
 * refuses all others. No such name resolves, so whatever reaches a server by one has come through the proxy.
 */
export async function startProxy() {
  const login = `worker:${PROXY_PASSWORD}`;
  const sockets = new Set();
  const refusal = ({ headers }, { hostname }) => {
    if (headers['proxy-authorization'] !== `Basic ${btoa(login)}`) return 407;
    return hostname.endsWith('.test') ? undefined : 403;
  };

  const server = createServer((request, response) => {
    const target = new URL(request.url, 'http://none');
    const status = refusal(request, target);
    if (status) return void response.writeHead(status, { 'proxy-authenticate': 'Basic' }).end();
    const { method, headers } = request;
    const options = { host: '127.0.0.1', port: target.port, path: target.pathname + target.search, method, headers };
    const onward = httpRequest(options, (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers)));
    request.pipe(onward.on('error', () => response.destroy()));
  });
  server.on('connect', (request, client) => {
    sockets.add(client.on('error', () => {}));
    const target = new URL(`tcp://${request.url}`);
    const status = refusal(request, target);
    if (status) return void client.end(`HTTP/1.1 ${status} Refused\r\nproxy-authenticate: Basic\r\n\r\n`);
    const onward = connect(Number(target.port), '127.0.0.1', () => {
      client.write('HTTP/1.1 200 Connected\r\n\r\n');
      client.pipe(onward).pipe(client);
    });
    sockets.add(onward.on('error', () => client.destroy()));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const url = `http://${login}@127.0.0.1:${server.address().port}`;
  return {
    url,
    env: { HTTP_PROXY: url, HTTPS_PROXY: url, NO_PROXY: 'localhost,127.0.0.1' },
    /** The address by which only the proxy reaches a server on loopback. */
    behind: (address) => address.replace('127.0.0.1', 'server.test'),
    close() {
      for (const socket of sockets) socket.destroy();
      server.close().closeAllConnections();
    },
  };
}
