import type { Json } from '../../core/json.ts';

// Every bracket that never closes costs a pass over the rest of the text.
const MOST_UNCLOSED = 50;

/**
 * The JSON values in a text, the likeliest answer first: the whole text, else its code fences from the last, else
 * the outermost objects and lists in its prose from the longest. A part of a larger value is never one.
 */
export function jsonCandidates(text: string): Json[] {
  const whole = parsed(text);
  if (whole.length > 0) return whole;
  const fenced = text
    .split(/^[ \t]*```.*$/m)
    .filter((_, index) => index % 2 === 1)
    .flatMap(parsed);
  if (fenced.length > 0) return fenced.reverse();
  return bracketed(text)
    .reverse()
    .sort((first, second) => second.length - first.length)
    .flatMap(parsed);
}

/** A list of the one value, or an empty one. */
function parsed(text: string): Json[] {
  try {
    return [JSON.parse(text)];
  } catch {
    return [];
  }
}

function bracketed(text: string): string[] {
  const spans: string[] = [];
  const opener = /[[{]/g;
  let unclosed = 0;
  for (let match = opener.exec(text); match && unclosed < MOST_UNCLOSED; match = opener.exec(text)) {
    const end = closerOf(text, match.index);
    if (end !== undefined) {
      spans.push(text.slice(match.index, end + 1));
      opener.lastIndex = end + 1;
    } else if (/^[[{\s]+"/.test(text.slice(match.index, match.index + 200))) {
      // JSON that was cut short: whatever follows is a part of it.
      break;
    } else {
      unclosed += 1;
    }
  }
  return spans;
}

function closerOf(text: string, start: number): number | undefined {
  let depth = 0;
  let isQuoted = false;
  for (let index = start; index < text.length; index++) {
    const character = text.charAt(index);
    if (character === '"') isQuoted = !isQuoted;
    else if (isQuoted) index += character === '\\' ? 1 : 0;
    else if ('[{'.includes(character)) depth += 1;
    else if (']}'.includes(character) && --depth === 0) return index;
  }
  return undefined;
}
