const UNITS = [
  ['h', 3_600_000],
  ['m', 60_000],
  ['s', 1000],
] as const;

/** Formats a duration in at most two units: `500ms`, `1.5s`, `10m`, `1h 5m`. */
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

/** Formats a duration that is still growing. Fractions of a second are dropped, because they would only flicker. */
export function formatWholeSeconds(ms: number): string {
  return ms < 1000 ? '0s' : formatDuration(ms - (ms % 1000));
}

/** Puts the text on one line, and cuts it to `max` characters. */
export function oneLine(text: string, max: number): string {
  const line = text
    .trimStart()
    .slice(0, max * 4)
    .replace(/[\s\p{Cc}]+/gu, ' ')
    .trimEnd();
  return line.length > max ? `${line.slice(0, max - 1).toWellFormed()}…` : line;
}

/** Keeps the start and the end of a long text, and says how many characters were cut between them. */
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

/** Quotes the text so that a POSIX shell reads it as one word. */
export function shellQuote(text: string): string {
  return `'${text.replaceAll("'", `'\\''`)}'`;
}

/** Like `shellQuote`, but a word that needs no quotes gets none. Use this in a command that a person is to read. */
export function shellWord(text: string): string {
  return /^[\w@%+:,./-]+$/.test(text) ? text : shellQuote(text);
}
