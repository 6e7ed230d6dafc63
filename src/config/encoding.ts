// Turns the bytes of a file into text and back.
//
// The encoding is chosen by fixed rules, because the detection libraries misread ordinary files. chardet takes UTF-8
// with one late accent for Latin-1, and misses UTF-16 that has no byte order mark. jschardet takes text with terminal
// escapes for binary data, and is too slow to load for a settings file.

import { isUtf8 } from 'node:buffer';
import { ErrandError } from '../core/errors.ts';

/** As in git, a file counts as binary if it has a zero among this many bytes at its start. */
const BINARY_SAMPLE_BYTES = 8000;
const UTF16_SAMPLE_BYTES = 4096;
/** In UTF-16 without a byte order mark, one side must lead in zeros by more than this share of the sample. */
const UTF16_ZERO_LEAD = 0.02;

type Utf16 = 'utf-16le' | 'utf-16be';
type Encoding = Utf16 | 'utf-8' | 'latin1';

/**
 * The text of a settings, tasks or context file in UTF-8, UTF-16 or Windows-1252, without byte order marks and with
 * `\n` for every line end.
 */
export function decodeDocument(bytes: Buffer, name: string): string {
  const text = documentCharacters(bytes, name);
  if (text.includes('\0')) throw new ErrandError('invalid_input', `${name} is not a text file. Save it as UTF-8.`);
  // Files that were joined with `cat` have a byte order mark at the start of each part.
  return text.replace(/\r\n?/g, '\n').replace(/^\ufeff+/gm, '');
}

function documentCharacters(bytes: Buffer, name: string): string {
  const utf16 = bytes.length % 2 === 0 && (markedUtf16(bytes) ?? unmarkedUtf16(bytes));
  if (utf16) return decodeExactly(bytes, utf16);
  if (isUtf8(bytes)) return bytes.toString();
  refuseDamagedUtf8(bytes.toString(), name);
  // Without `stream`, some versions of Node decode Windows-1252 as Latin-1.
  return new TextDecoder('windows-1252').decode(bytes, { stream: true });
}

function markedUtf16(bytes: Buffer): Utf16 | null {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return 'utf-16le';
  return bytes[0] === 0xfe && bytes[1] === 0xff ? 'utf-16be' : null;
}

/** An ASCII character in UTF-16 has one zero byte, and the side on which the zeros fall gives the byte order. */
function unmarkedUtf16(bytes: Buffer): Utf16 | null {
  const sample = bytes.subarray(0, UTF16_SAMPLE_BYTES);
  const zerosOnSide = (side: number) => sample.filter((byte, index) => byte === 0 && index % 2 === side).length;
  const lead = zerosOnSide(1) - zerosOnSide(0);
  if (Math.abs(lead) <= sample.length * UTF16_ZERO_LEAD) return null;
  return lead > 0 ? 'utf-16le' : 'utf-16be';
}

/** A file that is mostly valid UTF-8 is damaged, and reading it as Windows-1252 would garble its valid characters. */
function refuseDamagedUtf8(asUtf8: string, name: string): void {
  const bad = asUtf8.match(/\ufffd/g)?.length ?? 0;
  const good = asUtf8.match(/[\u0080-\ufffc]/g)?.length ?? 0;
  if (good < bad) return;
  const line = asUtf8.slice(0, asUtf8.indexOf('\ufffd')).split('\n').length;
  throw new ErrandError(
    'invalid_input',
    `${name}, line ${line}: this mixes UTF-8 with another encoding. Save it as UTF-8.`,
  );
}

/**
 * The encoding in which the file tools read a file, judged from all of its bytes or from the first ones. The tools
 * meet real binary files, so they take UTF-16 only with a byte order mark.
 */
export function encodingOf(bytes: Buffer, { whole }: { whole: boolean }): Encoding | 'binary' {
  const utf16 = markedUtf16(bytes);
  if (utf16) return utf16;
  if (bytes.subarray(0, BINARY_SAMPLE_BYTES).includes(0)) return 'binary';
  // The first bytes of a file may end inside a character.
  const cuts = whole ? [0] : [0, 1, 2, 3];
  return cuts.some((cut) => isUtf8(bytes.subarray(0, bytes.length - cut))) ? 'utf-8' : 'latin1';
}

/** A function that decodes a file piece by piece. A byte order mark is decoded as a character. */
export function decoderFor(encoding: Encoding): (bytes: Buffer) => string {
  // TextDecoder takes latin1 to mean Windows-1252, and would show other characters than an edit looks for.
  if (encoding === 'latin1') return (bytes) => bytes.toString('latin1');
  const decoder = new TextDecoder(encoding, { ignoreBOM: true });
  return (bytes) => decoder.decode(bytes, { stream: true });
}

/** Decodes a whole file for an edit. Unlike TextDecoder, this keeps half of a surrogate pair as it is. */
export function decodeExactly(bytes: Buffer, encoding: Encoding): string {
  if (encoding !== 'utf-16be') return bytes.toString(encoding);
  const wholeUnits = bytes.subarray(0, bytes.length - (bytes.length % 2));
  return Buffer.from(wholeUnits).swap16().toString('utf16le');
}

/** Encodes the edited text of the file whose bytes were `original`. */
export function encodeEdited(text: string, encoding: Encoding, original: Buffer): Buffer {
  if (encoding === 'utf-8') return Buffer.from(text);
  if (encoding === 'latin1') {
    const bytes = Buffer.from(text, 'latin1');
    if (bytes.toString('latin1') === text) return bytes;
    throw new Error('The file is not UTF-8, and the new text has characters that its encoding cannot hold.');
  }
  const units = Buffer.from(text, 'utf16le');
  if (encoding === 'utf-16be') units.swap16();
  // A UTF-16 file that was cut short ends in a single byte, which is not part of the text.
  const oddByte = original.subarray(original.length - (original.length % 2));
  return Buffer.concat([units, oddByte]);
}
