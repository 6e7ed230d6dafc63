export interface PatchLine {
  kind: 'added' | 'removed' | 'same' | 'note';
  /** Its line in the new file, or in the old one if it was removed. */
  number?: number;
  text: string;
}

export interface FilePatch {
  path: string;
  lines: PatchLine[];
}

const HUNK_HEADER = /^@@ -(\d+)(?:,\d+)? \+(\d+)/;
const HIDDEN_HEADER = /^(index |--- |\+\+\+ |similarity |new file mode 100644|$)/;

/** git's patch, file by file. */
export function readPatch(patch: string): FilePatch[] {
  // Not a multiline pattern: for that, a carriage return inside a file's line would also start a line.
  return `\n${patch}`.split('\ndiff --git ').slice(1).map(readFile);
}

function readFile(section: string): FilePatch {
  const [names = '', ...rest] = section.replace(/\n$/, '').split('\n');
  const lines: PatchLine[] = [];
  // Unless the file was renamed, the line is the same name twice.
  let path = names.slice(Math.ceil(names.length / 2)).replace(/^("?)b\//, '$1');
  let next: { before: number; after: number } | undefined;
  for (const line of rest) {
    const hunk = HUNK_HEADER.exec(line);
    const text = line.slice(1).replace(/\r$/, '');
    if (hunk) next = { before: Number(hunk[1]), after: Number(hunk[2]) };
    if (line.startsWith('rename to ')) path = line.slice('rename to '.length);
    else if (!next || hunk || line.startsWith('\\')) {
      if (!HIDDEN_HEADER.test(line)) lines.push({ kind: 'note', text: line });
    } else if (line.startsWith('+')) lines.push({ kind: 'added', number: next.after++, text });
    else if (line.startsWith('-')) lines.push({ kind: 'removed', number: next.before++, text });
    else {
      lines.push({ kind: 'same', number: next.after++, text });
      next.before++;
    }
  }
  return { path, lines };
}
