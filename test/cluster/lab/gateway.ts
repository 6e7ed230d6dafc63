import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createSecureServer } from 'node:http2';
import { join } from 'node:path';
import { program } from './programs.ts';

const UNAUTHENTICATED = 16;

/** Writes NAME.pem and NAME.key: a certificate that is its own authority. */
export function certify(folder, name) {
  const [cert, key] = ['pem', 'key'].map((ending) => join(folder, `${name}.${ending}`));
  const kind = ['-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:prime256v1', '-nodes', '-days', '2'];
  const names = ['-subj', `/CN=${name}`, '-addext', `subjectAltName=DNS:${name}`];
  const use = ['-addext', 'basicConstraints=critical,CA:FALSE'];
  execFileSync(program('openssl'), ['req', ...kind, ...names, ...use, '-out', cert, '-keyout', key], { stdio: 'pipe' });
  return { cert, key };
}

/** The development server has no TLS, so this proxy in front of it demands a client certificate and an API key. */
export async function startGateway({ temporal, server, client, apiKey }) {
  const upstream = connect(`http://127.0.0.1:${temporal.port}`).on('error', () => {});
  const [cert, key, ca] = [server.cert, server.key, client.cert].map((file) => readFileSync(file));
  const gateway = createSecureServer({ cert, key, ca, requestCert: true, rejectUnauthorized: true });
  gateway.on('stream', (stream, headers) => {
    stream.on('error', () => {});
    if (headers.authorization === `Bearer ${apiKey}`) return forward(stream, upstream.request(headers));
    const refusal = { 'grpc-status': UNAUTHENTICATED, 'grpc-message': 'wrong key' };
    stream.respond({ 'content-type': 'application/grpc', ...refusal }, { endStream: true });
  });
  await once(gateway.listen(0, '0.0.0.0'), 'listening');
  return {
    port: gateway.address().port,
    close() {
      gateway.close();
      upstream.destroy();
    },
  };
}

function forward(stream, call) {
  let trailers = {};
  call.on('error', () => stream.close());
  call.on('trailers', (received) => (trailers = received));
  call.on('response', (headers) => {
    if (stream.closed) return;
    const endStream = 'grpc-status' in headers;
    stream.respond(headers, { endStream, waitForTrailers: !endStream });
    if (!endStream) call.pipe(stream);
  });
  stream.on('wantTrailers', () => stream.sendTrailers(trailers));
  stream.on('close', () => call.destroy());
  stream.pipe(call);
}
