// Laying out text for a terminal or a pipe: colours, cutting and wrapping, and tables.

import type { Environment } from '../core/settings.ts';

const ANSI_CODES = {
  bold: [1, 22],
  dim: [2, 22],
  red: [31, 39],
  green: [32, 39],
  yellow: [33, 39],
  magenta: [35, 39],
  cyan: [36, 39],
} as const;

const COLUMN_GAP = '  ';

export type Style = keyof typeof ANSI_CODES;
export type Paint = (style: Style | undefined, text: string) => string;

/** Returns a function that colours text for a terminal, and leaves text plain for a pipe or under `NO_COLOR`. */
export function painterFor(stream: { isTTY?: boolean }, env: Environment = process.env): Paint {
  if (!isTerminal(stream, env) || env.NO_COLOR) return (_, text) => text;
  return (style, text) => {
    if (!style || !text) return text;
    const [on, off] = ANSI_CODES[style];
    return `\x1b[${on}m${text}\x1b[${off}m`;
  };
}

export function isTerminal(stream: { isTTY?: boolean }, env: Environment = process.env): boolean {
  return stream.isTTY === true && env.TERM !== 'dumb';
}

/** The terminal or pipe that a view writes to. For a pipe, `columns` and `rows` are infinite. */
export interface Screen {
  readonly columns: number;
  readonly rows: number;
  paint: Paint;
  /** Measures how many columns a text takes. The text must not be coloured yet. */
  width(text: string): number;
}

export async function openScreen(stream: Pick<NodeJS.WriteStream, 'isTTY' | 'columns' | 'rows'>): Promise<Screen> {
  const paint = painterFor(stream);
  if (!isTerminal(stream)) return { columns: Infinity, rows: Infinity, paint, width: (text) => text.length };
  const { default: width } = await import('string-width');
  return {
    // These are getters because the window may be resized. A terminal that was never given a size reports 0.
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

/** Cuts the text to `columns`, and marks the cut with an ellipsis. */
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

/** Indents the lines of `text`, and breaks those that are wider than the screen between words. */
export function paragraph(text: string, indent: string, screen: Screen): string[] {
  const room = screen.columns - indent.length;
  const lines = text.split('\n').flatMap((line) => (screen.width(line) > room ? wrap(line, room, screen) : line));
  return lines.map((line) => line && indent + line);
}

function wrap(line: string, room: number, screen: Screen): string[] {
  // The further lines of an indented line or a list item start under its first word.
  const hangingIndent = ' '.repeat(/^ {0,16}(?:[-*] |\d+\. )?/.exec(line)?.[0].length ?? 0);
  const lines: string[] = [];
  let current = '';
  for (const word of line.split(/(?<=\S)(?= )/)) {
    if (current !== '' && screen.width(current + word) > room) {
      lines.push(current);
      current = hangingIndent + word.trimStart();
    } else current += word;
  }
  return [...lines, current];
}

export type Span = [text: string, style?: Style];
export type Cell = Span[];

export interface Column<Row> {
  title?: string;
  cell(row: Row): Cell;
  alignRight?: boolean;
  /** The least width to which the column may be cut on a narrow screen. Without this, the column is never cut. */
  shrinksTo?: number;
  /** Whether the column may be left out when cutting is not enough. The rightmost such column goes first. */
  optional?: boolean;
}

interface ColumnLayout {
  column: Omit<Column<never>, 'cell'>;
  cells: Cell[];
  width: number;
}

/** Lays out rows as aligned lines that fit the screen. A column whose cells are all empty is left out. */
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
      .join(COLUMN_GAP)
      .trimEnd(),
  );
}

/** Drops optional columns until the rest can fit, then narrows the widest columns one character at a time. */
function fitColumns(layouts: ColumnLayout[], room: number): ColumnLayout[] {
  const minWidth = ({ column, width }: ColumnLayout) => Math.min(width, column.shrinksTo ?? width);
  const tableWidth = (widths: number[]) =>
    widths.reduce((sum, width) => sum + width + COLUMN_GAP.length, -COLUMN_GAP.length);

  const lastOptional = layouts.findLastIndex(({ column }) => column.optional);
  if (lastOptional >= 0 && tableWidth(layouts.map(minWidth)) > room) {
    return fitColumns(layouts.toSpliced(lastOptional, 1), room);
  }
  for (let excess = tableWidth(layouts.map(({ width }) => width)) - room; excess > 0; excess--) {
    const [widest] = layouts.filter((layout) => layout.width > minWidth(layout)).sort((a, b) => b.width - a.width);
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
