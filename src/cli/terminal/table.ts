import type { Style } from './paint.ts';
import { fit, type Screen } from './screen.ts';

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

interface Layout {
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
  const shown = squeeze(layouts, screen.columns);
  return (shown[0]?.cells ?? []).map((_, row) =>
    shown
      .map((layout) => draw(layout.cells[row] ?? [], layout, screen))
      .join(GAP)
      .trimEnd(),
  );
}

function squeeze(layouts: Layout[], room: number): Layout[] {
  const least = ({ column, width }: Layout) => Math.min(width, column.shrinksTo ?? width);
  const total = (widthOf: (layout: Layout) => number) =>
    layouts.reduce((sum, layout) => sum + widthOf(layout) + GAP.length, -GAP.length);

  const spare = layouts.findLast(({ column }) => column.optional);
  if (spare && total(least) > room) return squeeze(layouts.toSpliced(layouts.indexOf(spare), 1), room);
  for (let excess = total(({ width }) => width) - room; excess > 0; excess--) {
    const [widest] = layouts.filter((layout) => layout.width > least(layout)).sort((a, b) => b.width - a.width);
    if (!widest) break;
    widest.width--;
  }
  return layouts;
}

function draw(cell: Cell, { column, width }: Layout, screen: Screen): string {
  let room = width;
  let drawn = '';
  for (const [text, style] of cell) {
    const kept = fit(text, room, screen);
    room -= screen.width(kept);
    drawn += screen.paint(style, kept);
  }
  const padding = ' '.repeat(Math.max(0, room));
  return column.alignRight ? padding + drawn : drawn + padding;
}

function widthOf(cell: Cell, screen: Screen): number {
  return cell.reduce((sum, [text]) => sum + screen.width(text), 0);
}
