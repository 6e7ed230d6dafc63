import { type Readable, Transform, type Writable } from 'node:stream';
import { ProtocolErrorCode } from '@modelcontextprotocol/server';
import { isTextTooDeep, tooDeepError } from '../core/json.ts';

const NEWLINE = 0x0a;
const ID = String.raw`"id"\s*:\s*(0|-?[1-9]\d{0,14}|"[^"\\\p{Cc}]{0,200}")`;
/** Clients put a request's id either before its parameters or after them. */
const ID_FIRST = new RegExp(String.raw`^\s*\{[^[{]*?${ID}`, 'u');
const ID_LAST = new RegExp(String.raw`${ID}[^\]}]*\}\s*$`, 'u');
const ID_SEARCH_LENGTH = 1000;

/**
 * Passes on the lines of `input`, apart from those that are nested too deeply, which it refuses on `output`. The SDK
 * would parse them, which takes seconds and gigabytes. A line over `maxBytes` is left for the SDK to refuse.
 */
export function withoutDeepMessages(input: Readable, output: Writable, maxBytes: number): Readable {
  let pieces: Buffer[] = [];
  let size = 0;
  const checked = new Transform({
    transform(chunk: Buffer, _encoding, done) {
      for (let start = 0; start < chunk.length; ) {
        const end = chunk.indexOf(NEWLINE, start) + 1 || chunk.length;
        pieces.push(chunk.subarray(start, end));
        size += end - start;
        start = end;
        if (chunk[end - 1] === NEWLINE || size > maxBytes) endLine();
      }
      done();
    },
  });

  function endLine(): void {
    const line = Buffer.concat(pieces);
    pieces = [];
    size = 0;
    const text = line.length > maxBytes ? '' : line.toString();
    if (isTextTooDeep(text)) output.write(refusalOf(text));
    else checked.push(line);
  }

  return input.on('error', (error) => checked.destroy(error)).pipe(checked);
}

function refusalOf(message: string): string {
  const found = ID_FIRST.exec(message.slice(0, ID_SEARCH_LENGTH)) ?? ID_LAST.exec(message.slice(-ID_SEARCH_LENGTH));
  const error = { code: ProtocolErrorCode.InvalidRequest, message: tooDeepError('The call').message };
  return `{"jsonrpc":"2.0","id":${found?.[1] ?? 'null'},"error":${JSON.stringify(error)}}\n`;
}
