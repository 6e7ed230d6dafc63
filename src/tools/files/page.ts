/** Lines and columns count from 1. */
export interface Position {
  line: number;
  column: number;
}

export interface Page {
  text: string;
  /** Where the next page starts, unless this one reaches the end. */
  next?: Position;
}

/** One page of a stream of any size. It ends at the end of a line, unless a single line is longer than a page. */
export async function pageOf(
  pieces: AsyncIterable<string>,
  start: Position,
  most: { lines: number; characters: number },
): Promise<Page> {
  let text = '';
  for await (const piece of startingAt(start, pieces)) {
    text += piece;
    if (text.length > most.characters) break;
  }
  if (text.length <= most.characters && most.lines > text.length) return { text };

  let end = 0;
  let lines = 0;
  while (lines < most.lines && end < text.length) {
    const lineEnd = text.indexOf('\n', end) + 1 || text.length;
    if (lineEnd > most.characters) break;
    end = lineEnd;
    lines++;
  }
  if (end === text.length) return { text };
  if (lines > 0) return { text: text.slice(0, end), next: { line: start.line + lines, column: 1 } };
  const part = text.slice(0, most.characters).replace(/[\ud800-\udbff]$/, '');
  return { text: part, next: { line: start.line, column: start.column + part.length } };
}

async function* startingAt(start: Position, pieces: AsyncIterable<string>): AsyncGenerator<string> {
  let lines = start.line - 1;
  let columns = start.column - 1;
  for await (const piece of pieces) {
    let at = 0;
    while (lines > 0 && at < piece.length) {
      const next = piece.indexOf('\n', at) + 1;
      if (next > 0) lines--;
      at = next || piece.length;
    }
    const skipped = Math.min(columns, piece.length - at);
    columns -= skipped;
    yield piece.slice(at + skipped);
  }
}
