/** Figures are set flush right. */
export function table(headings, rows) {
  const rule = headings.map((_, column) => (column === 0 ? '---' : '--:'));
  return [headings, rule, ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

export const count = (value) => value.toLocaleString('en-US', { maximumFractionDigits: 0 });
export const ms = (value) => `${value < 100 ? value.toFixed(1) : count(value)} ms`;
export const times = (ratio) => `${ratio < 100 ? ratio.toFixed(2) : count(ratio)}×`;
export const percent = (value) => `${value.toFixed(2)}%`;

/** A row of the table of targets: `value` must be at most `limit`, and `show` writes either. */
export function target(figure, value, limit, show) {
  const verdict = value <= limit ? 'met' : `**missed** by ${count((value / limit - 1) * 100)}%`;
  return [figure, show(value), show(limit).replace(/\.0+\b/, ''), verdict];
}
