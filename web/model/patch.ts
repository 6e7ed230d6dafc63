export interface PatchLine {
  kind: 'added' | 'removed' | 'same' | 'note';
  /** The line's number in the new file, or in the old file if the line was removed. */
  number?: number;
  text: string;
}

export interface FilePatch {
  path: string;
  lines: PatchLine[];
}

const HUNK_HEADER = /^@@ -(\d+)(?:,\d+)? \+(\d+)/;
/** The lines of a file's header that tell a reader nothing. */
const HIDDEN_HEADER = /^(index |--- |\+\+\+ |similarity |new file mode 100644|$)/;

/** Splits a patch from git into its files. */
export function readPatch(patch: string): FilePatch[] {
  // This avoids a multiline pattern, whose `^` would also match after a carriage return inside a line of a file.
  return `\n${patch}`.split('\ndiff --git ').slice(1).map(readFile);
}

function readFile(section: string): FilePatch {
  const [names = '', ...rest] = section.replace(/\n$/, '').split('\n');
  const lines: PatchLine[] = [];
  // The first line is `a/NAME b/NAME`, so its second half is the name. A renamed file's name is corrected below.
  let path = names.slice(Math.ceil(names.length / 2)).replace(/^("?)b\//, '$1');
  let next: { before: number; after: number } | undefined;
  for (const line of rest) {
    const hunk = HUNK_HEADER.exec(line);
    const text = line.slice(1).replace(/\r$/, '');
    if (hunk) next = { before: Number(hunk[1]), after: Number(hunk[2]) };
    if (line.startsWith('rename to ')) {
      path = line.slice('rename to '.length);
    } else if (!next || hunk || line.startsWith('\\')) {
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
  return { path, lines };
}
