import { isUtf8 } from 'node:buffer';

export type Encoding = 'utf-8' | 'utf-16le' | 'utf-16be' | 'latin1';

/** How a text file is saved. A byte order mark is decoded as a character, so it survives a round trip. */
export function encodingOf(bytes: Buffer, { whole }: { whole: boolean }): Encoding | 'binary' {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return 'utf-16le';
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return 'utf-16be';
  if (bytes.subarray(0, 8000).includes(0)) return 'binary';
  // A sample may end inside a character.
  const cuts = whole ? [0] : [0, 1, 2, 3];
  return cuts.some((cut) => isUtf8(bytes.subarray(0, bytes.length - cut))) ? 'utf-8' : 'latin1';
}

/** A function that decodes a file's bytes, piece by piece. */
export function decoderFor(encoding: Encoding): (bytes: Buffer) => string {
  // TextDecoder takes latin1 for windows-1252, which `encode` could not reverse.
  if (encoding === 'latin1') return (bytes) => bytes.toString('latin1');
  const decoder = new TextDecoder(encoding, { ignoreBOM: true });
  return (bytes) => decoder.decode(bytes, { stream: true });
}

export function encode(text: string, encoding: Encoding): Buffer {
  if (encoding === 'utf-16be') return Buffer.from(text, 'utf16le').swap16();
  const bytes = Buffer.from(text, encoding);
  if (encoding === 'latin1' && bytes.toString('latin1') !== text) {
    throw new Error('The file is not UTF-8, and the new text has characters that its encoding cannot hold.');
  }
  return bytes;
}
