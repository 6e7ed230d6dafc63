import { isTerminal, type Paint, painterFor } from './paint.ts';

/** What a view needs to know of where its lines go. A pipe has no bounds. */
export interface Screen {
  readonly columns: number;
  readonly rows: number;
  paint: Paint;
  /** The columns that unpainted text takes. */
  width(text: string): number;
}

export async function openScreen(stream: Pick<NodeJS.WriteStream, 'isTTY' | 'columns' | 'rows'>): Promise<Screen> {
  const paint = painterFor(stream);
  if (!isTerminal(stream)) return { columns: Infinity, rows: Infinity, paint, width: (text) => text.length };
  const { default: width } = await import('string-width');
  return {
    // Read each time, since the window may be resized. A terminal that was never given a size reports 0.
    get columns() {
      return stream.columns || 80;
    },
    get rows() {
      return stream.rows || 24;
    },
    paint,
    width,
  };
}

/** The text cut to `columns`, with the cut marked. */
export function fit(text: string, columns: number, screen: Screen): string {
  if (screen.width(text) <= columns) return text;
  let kept = '';
  let room = columns - 1;
  for (const character of text) {
    room -= screen.width(character);
    if (room < 0) break;
    kept += character;
  }
  return columns > 0 ? `${kept}…` : '';
}

/** The lines of `text`, indented, and broken between words where they are wider than the screen. */
export function paragraph(text: string, indent: string, screen: Screen): string[] {
  const room = screen.columns - indent.length;
  const lines = text.split('\n').flatMap((line) => (screen.width(line) > room ? wrap(line, room, screen) : line));
  return lines.map((line) => line && indent + line);
}

function wrap(line: string, room: number, screen: Screen): string[] {
  const hang = ' '.repeat(/^ {0,16}(?:[-*] |\d+\. )?/.exec(line)?.[0].length ?? 0);
  const lines: string[] = [];
  let current = '';
  for (const word of line.split(/(?<=\S)(?= )/)) {
    if (current !== '' && screen.width(current + word) > room) {
      lines.push(current);
      current = hang + word.trimStart();
    } else current += word;
  }
  return [...lines, current];
}
