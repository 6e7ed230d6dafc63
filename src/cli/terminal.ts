import type { Environment } from '../core/settings.ts';

const CODES = {
  bold: [1, 22],
  dim: [2, 22],
  red: [31, 39],
  green: [32, 39],
  yellow: [33, 39],
  magenta: [35, 39],
  cyan: [36, 39],
} as const;

export type Style = keyof typeof CODES;
export type Paint = (style: Style | undefined, text: string) => string;

/** Colours for a terminal, and plain text for a pipe or under `NO_COLOR`. */
export function painterFor(stream: { isTTY?: boolean }, env: Environment = process.env): Paint {
  if (!isTerminal(stream, env) || env.NO_COLOR) return (_, text) => text;
  return (style, text) => (style && text ? `\x1b[${CODES[style][0]}m${text}\x1b[${CODES[style][1]}m` : text);
}

export function isTerminal(stream: { isTTY?: boolean }, env: Environment = process.env): boolean {
  return stream.isTTY === true && env.TERM !== 'dumb';
}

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
export function truncate(text: string, columns: number, screen: Screen): string {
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

export { truncate as fit }; // FORWARD

export type Span = [text: string, style?: Style];
export type Cell = Span[];

export interface Column<Row> {
  title?: string;
  cell(row: Row): Cell;
  alignRight?: boolean;
  /** The least that it may be cut to on a narrow screen. Without this it is never cut. */
  shrinksTo?: number;
  /** Left out when cutting is not enough, the rightmost first. */
  optional?: boolean;
}

interface ColumnLayout {
  column: Omit<Column<never>, 'cell'>;
  cells: Cell[];
  width: number;
}

const GAP = '  ';

/** Aligned lines that fit the screen. A column with nothing in it takes no room. */
export function table<Row>(rows: Row[], columns: Column<Row>[], screen: Screen): string[] {
  const titled = columns.some(({ title }) => title);
  const layouts = columns.flatMap((column) => {
    const cells = rows.map(column.cell);
    if (cells.every((cell) => cell.every(([text]) => text === ''))) return [];
    if (titled) cells.unshift([[column.title ?? '', 'dim']]);
    return { column, cells, width: cells.reduce((widest, cell) => Math.max(widest, widthOf(cell, screen)), 0) };
  });
  const shown = fitColumns(layouts, screen.columns);
  return (shown[0]?.cells ?? []).map((_, row) =>
    shown
      .map((layout) => drawCell(layout.cells[row] ?? [], layout, screen))
      .join(GAP)
      .trimEnd(),
  );
}

function fitColumns(layouts: ColumnLayout[], room: number): ColumnLayout[] {
  const least = ({ column, width }: ColumnLayout) => Math.min(width, column.shrinksTo ?? width);
  const total = (widthOf: (layout: ColumnLayout) => number) =>
    layouts.reduce((sum, layout) => sum + widthOf(layout) + GAP.length, -GAP.length);

  const spare = layouts.findLast(({ column }) => column.optional);
  if (spare && total(least) > room) return fitColumns(layouts.toSpliced(layouts.indexOf(spare), 1), room);
  for (let excess = total(({ width }) => width) - room; excess > 0; excess--) {
    const [widest] = layouts.filter((layout) => layout.width > least(layout)).sort((a, b) => b.width - a.width);
    if (!widest) break;
    widest.width--;
  }
  return layouts;
}

function drawCell(cell: Cell, { column, width }: ColumnLayout, screen: Screen): string {
  let room = width;
  let drawn = '';
  for (const [text, style] of cell) {
    const kept = truncate(text, room, screen);
    room -= screen.width(kept);
    drawn += screen.paint(style, kept);
  }
  const padding = ' '.repeat(Math.max(0, room));
  return column.alignRight ? padding + drawn : drawn + padding;
}

function widthOf(cell: Cell, screen: Screen): number {
  return cell.reduce((sum, [text]) => sum + screen.width(text), 0);
}
