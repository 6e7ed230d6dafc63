const FENCE = /^```\w*|```$/g;
const STRING_OR_TRAILING_COMMA = /"[^"\\]*(?:\\.[^"\\]*)*"|,(?=\s*[}\]])/gs;

/** `JSON.parse` that forgives a code fence, a trailing comma and a raw line break in a string. */
export function parseLeniently(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    const bare = text.trim().replace(FENCE, '').trim();
    return JSON.parse(bare.replace(STRING_OR_TRAILING_COMMA, mend) || '{}');
  }
}

function mend(token: string): string {
  return token === ',' ? '' : token.replace(/[\n\r\t]/g, (raw) => JSON.stringify(raw).slice(1, -1));
}
