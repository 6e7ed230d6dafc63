// Reads and writes bash's quoting, for a line that is still being typed. Nothing is expanded.

import { shellQuote } from '../../core/text.ts';

type Quote = '"' | "'" | undefined;

/** The last word is the one under the cursor, and is empty after a space. */
export function splitLine(line: string): { words: string[]; openQuote: Quote } {
  const words: string[] = [];
  let word: string | undefined;
  let openQuote: Quote;
  for (let at = 0; at < line.length; at++) {
    const character = line.charAt(at);
    if (!openQuote && /[ \t\n]/.test(character)) {
      if (word !== undefined) words.push(word);
      word = undefined;
      continue;
    }
    word ??= '';
    if (character === openQuote) openQuote = undefined;
    else if (!openQuote && (character === '"' || character === "'")) openQuote = character;
    else if (character === '\\' && escapes(openQuote, line.charAt(at + 1))) word += line.charAt(++at);
    else word += character;
  }
  return { words: [...words, word ?? ''], openQuote };
}

/**
 * Writes `text` so that bash reads it as it is, at a place where `openQuote` is open. Both quotes are given: bash merges
 * the first with the one that was typed, and would not itself close a text that ends in a quote.
 */
export function quoteFor(openQuote: Quote, text: string): string {
  if (openQuote === "'") return shellQuote(text);
  // Between double quotes, no backslash keeps `!` from recalling history without staying in the text itself.
  if (openQuote === '"') return `"${text.replace(/["$`\\]/g, '\\$&').replaceAll('!', '"\\!"')}"`;
  return text.replace(/[^\w@%+,./\P{ASCII}-]/gu, '\\$&');
}

function escapes(openQuote: Quote, next: string): boolean {
  return !openQuote || (openQuote === '"' && /["$`\\]/.test(next));
}
