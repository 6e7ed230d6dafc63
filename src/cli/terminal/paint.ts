import type { Environment } from '../../core/settings.ts';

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
