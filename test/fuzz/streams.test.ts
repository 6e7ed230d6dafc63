import { once } from 'node:events';
import { appendFileSync, writeFileSync } from 'node:fs';
import { Readable } from 'node:stream';
import fc from 'fast-check';
import { expect } from 'vitest';
import { readLine } from '../../src/compose/task-socket.ts';
import { decoderFor, encodeEdited, encodingOf } from '../../src/config/encoding.ts';
import { Redactor } from '../../src/core/secrets.ts';
import { readLines } from '../../src/drivers/shared/json-lines.ts';
import { TranscriptFileReader } from '../../src/drivers/shared/transcript-file.ts';
import { redacted } from '../../src/tools/secrets.ts';
import { test } from '../support/test.ts';
import { cuts, cutUp, runs, soup } from './support.ts';

const text = soup(['\n', '\r\n', 'a', ' ', 'é', '😀', '{}', '\0', '\u2028']);
const streamOf = (whole, places) => Readable.from(cutUp(Buffer.from(whole), places), { objectMode: false });

test("an agent's lines, and a socket's first line, are the same however their bytes arrive", async () => {
  const property = fc.asyncProperty(text, cuts, async (whole, places) => {
    const lines = [];
    const stream = streamOf(whole, places).setEncoding('utf8');
    readLines(stream, { line: (line) => lines.push(line), overflow: expect.unreachable });
    await once(stream, 'end');
    expect(lines).toEqual(whole === '' ? [] : whole.replace(/\n$/, '').split('\n'));
    expect(await readLine(streamOf(whole, places))).toBe(whole.includes('\n') ? lines[0] : undefined);
  });
  await fc.assert(property, runs());
});

test("a program's transcript gives each entry once, however it grows", async ({ world }) => {
  const path = world.write('transcript.jsonl', '');
  const entry = fc.option(fc.record({ text }), { nil: undefined });
  const property = fc.asyncProperty(fc.array(entry), cuts, async (entries, places) => {
    const read = [];
    const file = new TranscriptFileReader(
      async () => path,
      (one) => read.push(one),
    );
    writeFileSync(path, '');
    const whole = entries.map((one) => `${JSON.stringify(one) ?? '{"broken'}\n`).join('');
    for (const piece of cutUp(Buffer.from(whole), places)) {
      appendFileSync(path, piece);
      await file.read();
    }
    expect(read).toEqual(entries);
  });
  await fc.assert(property, runs(0.1));
});

test("a tool's output is redacted the same however it is cut", async () => {
  const key = 'sk-0123456789abcdef';
  const redactor = new Redactor({ A_KEY: key });
  const output = soup([key, key.slice(0, 9), key.slice(9), 'sk-', ' ', '\n'], 8);
  const property = fc.asyncProperty(output, cuts, async (whole, places) => {
    const pieces = await Readable.from(redacted(cutUp(whole, places), redactor)).toArray();
    expect(pieces.join('')).toBe(whole.replaceAll(key, '[redacted]'));
  });
  await fc.assert(property, runs());
});

test('a text file that is decoded in pieces and saved again has the same bytes', () => {
  const marked = fc.string({ unit: 'binary' }).map((content) => `\ufeff${content}`);
  const file = fc.oneof(
    fc.uint8Array({ min: 1, max: 0xfd }).map((bytes) => Buffer.from(bytes)),
    fc
      .tuple(marked, fc.constantFrom('utf-8', 'utf-16le', 'utf-16be'))
      .map((pair) => encodeEdited(...pair, Buffer.alloc(0))),
  );
  const property = fc.property(file, cuts, (bytes, places) => {
    const encoding = encodingOf(bytes, { whole: true });
    fc.pre(encoding !== 'binary');
    expect(encodeEdited(cutUp(bytes, places).map(decoderFor(encoding)).join(''), encoding, bytes)).toEqual(bytes);
  });
  fc.assert(property, runs());
});
