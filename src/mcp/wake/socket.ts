// How errand's hook or plugin in a host reaches the MCP servers of that host's process. A connection carries one report
// to the server, and at most one notice back.

import { readdirSync, rmSync } from 'node:fs';
import { connect, createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { codeOf } from '../../core/errors.ts';
import { isJson, isRecord } from '../../core/json.ts';
import { makePrivateFolder, ownsScratchRoot, SCRATCH_ROOT } from '../../processes/scratch.ts';
import { isNotice, type Notice } from './notice.ts';

const FOLDER = join(SCRATCH_ROOT, '.wake');

/** A session has begun a turn, has ended one, or is making a call, which `call` tells from the others. */
export type Report = { session: string } & (
  | { event: 'busy' | 'idle' }
  | { event: 'call'; call: unknown; bySubagent: boolean }
);

/** The other end of a connection. The first `end` closes it. */
export interface Reporter {
  readonly isConnected: boolean;
  end(notice?: Notice): void;
}

/** Takes reports from the parent of this process until `closing` is aborted. */
export function takeReports(
  onReport: (report: Report, reporter: Reporter) => void,
  { closing, onError }: { closing: AbortSignal; onError(error: unknown): void },
): void {
  makePrivateFolder(FOLDER);
  const path = join(FOLDER, `${process.ppid}-${process.pid}`);
  rmSync(path, { force: true });
  const server = createServer((socket) => {
    socket.unref();
    onFirstLine(socket, (report) => (isReport(report) ? onReport(report, reporterOf(socket)) : socket.end()));
  });
  server.on('error', onError).listen({ path, signal: closing }).unref();
}

/** Sends a report to each server of the host. A connection stays open while its server may have a notice to send. */
export function sendReport(hostPid: number, report: Report, onNotice: (notice: Notice) => void): void {
  for (const path of socketsOf(hostPid)) {
    const socket = connect(path).on('error', (error) => {
      // A server that was killed has left its socket behind.
      if (codeOf(error) === 'ECONNREFUSED') rmSync(path, { force: true });
    });
    socket.write(`${JSON.stringify(report)}\n`);
    onFirstLine(socket, (notice) => isNotice(notice) && onNotice(notice));
  }
}

function socketsOf(hostPid: number): string[] {
  try {
    const names = ownsScratchRoot() ? readdirSync(FOLDER) : [];
    return names.filter((name) => name.startsWith(`${hostPid}-`)).map((name) => join(FOLDER, name));
  } catch {
    return [];
  }
}

function onFirstLine(socket: Socket, use: (value: unknown) => void): void {
  // An error only means that the other end has gone.
  socket.on('error', () => {});
  createInterface({ input: socket })
    .on('error', () => {})
    .once('line', (line) => use(isJson(line) ? JSON.parse(line) : undefined));
}

function isReport(value: unknown): value is Report {
  return isRecord(value) && typeof value.session === 'string' && ['busy', 'idle', 'call'].includes(String(value.event));
}

function reporterOf(socket: Socket): Reporter {
  return {
    get isConnected() {
      return socket.writable;
    },
    end(notice) {
      if (socket.writable) socket.end(notice ? `${JSON.stringify(notice)}\n` : '');
    },
  };
}
