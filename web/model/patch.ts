import type { FileStat } from '../../src/core/views.ts';

export interface PatchLine {
  kind: 'added' | 'removed' | 'same' | 'note';
  /** The line's number in the new file, or in the old file if the line was removed. */
  number?: number;
  text: string;
}

export interface FilePatch {
  path: string;
  /** Undefined for a file that git does not show, such as an ignored one. */
  change?: FileStat['change'];
  /** The path before a rename. */
  from?: string;
  lines: PatchLine[];
}

const HUNK_HEADER = /^@@ -(\d+)(?:,\d+)? \+(\d+)/;
/** The lines of a file's header that tell a reader nothing. */
const HIDDEN_HEADER = /^(index |--- |\+\+\+ |similarity |rename |(new|deleted) file mode 100644|$)/;

/** Splits a patch from git into its files. */
export function readPatch(patch: string): FilePatch[] {
  // This avoids a multiline pattern, whose `^` would also match after a carriage return inside a line of a file.
  return `\n${patch}`.split('\ndiff --git ').slice(1).map(readFile);
}

function readFile(section: string): FilePatch {
  const [names = '', ...rest] = section.replace(/\n$/, '').split('\n');
  const lines: PatchLine[] = [];
  let next: { before: number; after: number } | undefined;
  for (const line of rest) {
    const hunk = HUNK_HEADER.exec(line);
    const text = line.slice(1).replace(/\r$/, '');
    if (hunk) next = { before: Number(hunk[1]), after: Number(hunk[2]) };
    if (!next || hunk || line.startsWith('\\')) {
      // This is a line of the file's header, the start of a hunk, or "\ No newline at end of file".
      if (!HIDDEN_HEADER.test(line)) lines.push({ kind: 'note', text: line });
    } else if (line.startsWith('+')) {
      lines.push({ kind: 'added', number: next.after++, text });
    } else if (line.startsWith('-')) {
      lines.push({ kind: 'removed', number: next.before++, text });
    } else {
      lines.push({ kind: 'same', number: next.after++, text });
      next.before++;
    }
  }
  return { ...readHeader(names, rest), lines };
}

/** No line of a hunk can be taken for one of the header, because each starts with `+`, `-` or a space. */
function readHeader(names: string, lines: string[]): Omit<FilePatch, 'lines'> {
  const field = (name: string) => lines.find((line) => line.startsWith(name))?.slice(name.length);
  const [from, to] = [field('rename from '), field('rename to ')];
  if (from && to) return { path: unquoted(to), change: 'renamed', from: unquoted(from) };
  // `names` is `a/NAME b/NAME`, so its second half is the name.
  const path = unquoted(names.slice(Math.ceil(names.length / 2))).slice('b/'.length);
  if (field('new file mode ')) return { path, change: 'added' };
  return { path, change: field('deleted file mode ') ? 'deleted' : 'changed' };
}

const ESCAPES: Record<string, string> = { a: '\x07', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' };

/** git quotes an unusual name as C would, with the bytes of any letter outside ASCII in octal. */
function unquoted(name: string): string {
  if (!name.startsWith('"')) return name;
  return name.slice(1, -1).replace(/((?:\\[0-7]{3})+)|\\(.)/g, (_, octal: string | undefined, letter: string) => {
    if (!octal) return ESCAPES[letter] ?? letter;
    return new TextDecoder().decode(Uint8Array.from(octal.split('\\').slice(1), (byte) => Number.parseInt(byte, 8)));
  });
}
