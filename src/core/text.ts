const UNITS = [
  ['h', 3_600_000],
  ['m', 60_000],
  ['s', 1000],
] as const;

/** `500ms`, `1.5s`, `10m`, `1h 5m`: the two largest units at most. */
export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))}ms`;
  if (ms < 10_000) return `${Math.round(ms / 100) / 10}s`;
  let rest = Math.round(ms / 1000) * 1000;
  const parts: string[] = [];
  for (const [unit, size] of UNITS) {
    if (rest >= size) parts.push(`${Math.floor(rest / size)}${unit}`);
    rest %= size;
  }
  return parts.slice(0, 2).join(' ');
}

/** The text on one line, cut to `max` characters. */
export function oneLine(text: string, max: number): string {
  const line = text
    .trimStart()
    .slice(0, max * 4)
    .replace(/[\s\p{Cc}]+/gu, ' ')
    .trimEnd();
  return line.length > max ? `${line.slice(0, max - 1).toWellFormed()}…` : line;
}

/** The start and the end of a long text, with the cut marked. */
export function clipMiddle(text: string, max: number): string {
  if (text.length <= max) return text;
  const half = Math.floor(max / 2);
  const mark = `\n[… ${text.length - 2 * half} characters cut …]\n`;
  return (text.slice(0, half) + mark + text.slice(text.length - half)).toWellFormed();
}

/** The prefix of an id that people read and type. */
export function shortId(id: string): string {
  return id.slice(0, 8);
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** The text as one word of a POSIX shell. */
export function shellQuote(text: string): string {
  return `'${text.replaceAll("'", `'\\''`)}'`;
}
