import type { Readable } from 'node:stream';

export const MAX_LINE_LENGTH = 64 * 1024 * 1024;
export const LINE_TOO_LONG = 'printed a line longer than the limit of 64 MB a line of agent output';

/** Calls `line` for each line of a text stream. At a line past the limit it calls `overflow` and stops reading. */
export function readLines(stream: Readable, on: { line(text: string): void; overflow(): void }): void {
  let partial = '';
  stream.on('data', function read(chunk: string) {
    const pieces = chunk.split('\n');
    for (const [index, piece] of pieces.entries()) {
      partial += piece;
      if (partial.length > MAX_LINE_LENGTH) {
        partial = '';
        stream.off('data', read).pause();
        return on.overflow();
      }
      if (index === pieces.length - 1) return;
      const line = partial;
      partial = '';
      on.line(line);
    }
  });
  stream.on('end', () => partial && on.line(partial));
}
