import { isUtf8 } from 'node:buffer';
import { ErrandError } from '../../core/errors.ts';

// What Windows-1252 puts at 0x80 to 0x9f. Some versions of Node's TextDecoder read those bytes as Latin-1.
const WINDOWS_1252 = '€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ';

/** Text from UTF-8, UTF-16 or Windows-1252, without byte order marks and with `\n` for every line end. */
export function decode(bytes: Buffer, name: string): string {
  const text = charactersOf(bytes, name);
  if (text.includes('\0')) throw new ErrandError('invalid_input', `${name} is not a text file. Save it as UTF-8.`);
  // Files that were joined with `cat` have a mark at the start of each part.
  return text.replace(/\r\n?/g, '\n').replace(/^\ufeff+/gm, '');
}

function charactersOf(bytes: Buffer, name: string): string {
  const order = utf16OrderOf(bytes);
  if (order === 'little') return bytes.toString('utf16le');
  if (order === 'big') return Buffer.from(bytes).swap16().toString('utf16le');
  if (isUtf8(bytes)) return bytes.toString('utf8');
  refuseMixedEncodings(bytes.toString('utf8'), name);
  return bytes.toString('latin1').replace(/[\x80-\x9f]/g, (byte) => WINDOWS_1252.charAt(byte.charCodeAt(0) - 0x80));
}

/** With no mark, the zero halves of ASCII characters give UTF-16 away: they fall on one side. */
function utf16OrderOf(bytes: Buffer): 'little' | 'big' | undefined {
  if (bytes.length % 2 === 1) return undefined;
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return 'little';
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return 'big';
  const sample = bytes.subarray(0, 4096);
  const zerosAt = (side: number) => sample.filter((byte, index) => byte === 0 && index % 2 === side).length;
  const [even, odd] = [zerosAt(0), zerosAt(1)];
  if (Math.abs(even - odd) * 50 <= sample.length) return undefined;
  return odd > even ? 'little' : 'big';
}

/** Mostly good UTF-8 with a few bad bytes is damaged, and reading it as Windows-1252 would garble the rest. */
function refuseMixedEncodings(asUtf8: string, name: string): void {
  const bad = asUtf8.match(/\ufffd/g)?.length ?? 0;
  const good = asUtf8.match(/[\u0080-\ufffc]/g)?.length ?? 0;
  if (good < bad) return;
  const line = asUtf8.slice(0, asUtf8.indexOf('\ufffd')).split('\n').length;
  throw new ErrandError(
    'invalid_input',
    `${name}, line ${line}: this mixes UTF-8 with another encoding. Save it as UTF-8.`,
  );
}
