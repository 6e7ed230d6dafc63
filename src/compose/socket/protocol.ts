import type { Readable } from 'node:stream';
import type { Delegation } from '../../core/delegation.ts';
import { ErrandError, type ErrorCode } from '../../core/errors.ts';
import type { Visitor } from '../entrance.ts';

/**
 * One call a connection: a line of JSON each way. Closing the connection ends a wait. The two ends may be of
 * different builds, so fields are only ever added.
 */
export interface Call {
  method: keyof Delegation;
  args: unknown[];
  visitor: Pick<Visitor, 'cwd' | 'access' | 'defaults'>;
  /** For a wait that its caller has given up: how things stand, without counting as fetched. */
  aborted?: boolean;
}

export type Reply = { result: unknown } | { error: { code: ErrorCode; message: string } };

const NEWLINE = 0x0a;

/** The first line of a stream, or `undefined` if it ends before that. */
export function readLine(stream: Readable, maxBytes = Number.POSITIVE_INFINITY): Promise<string | undefined> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    const onData = (chunk: Buffer) => {
      const end = chunk.indexOf(NEWLINE);
      chunks.push(end < 0 ? chunk : chunk.subarray(0, end));
      size += chunk.length;
      if (end < 0 && size <= maxBytes) return;
      stream.off('data', onData);
      if (size > maxBytes)
        reject(new ErrandError('limit_exceeded', `A call from inside a task may be ${maxBytes >> 20} MB at most.`));
      else resolve(Buffer.concat(chunks).toString());
    };
    stream
      .on('data', onData)
      .on('error', reject)
      .on('close', () => resolve(undefined));
  });
}
