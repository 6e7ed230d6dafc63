import { ErrandError, type ErrorCode } from '../../core/errors.ts';
import { type Document, SyntaxProblem } from './document.ts';
import { parseJson, startsLikeJson } from './json.ts';

/** Parses JSON, JSON Lines or YAML. The name's ending decides which, or failing that the first character. */
export async function parseDocuments(saved: string, name: string, code: ErrorCode): Promise<Document[]> {
  const text = withoutFence(saved);
  try {
    if (isJson(text, name)) return parseJson(text);
    const { parseYaml } = await import('./yaml.ts');
    return parseYaml(text);
  } catch (error) {
    if (error instanceof SyntaxProblem) throw new ErrandError(code, `${name}, line ${error.line}: ${error.message}`);
    throw error;
  }
}

/** A file that was pasted from a chat, or written by a model. Every line keeps its number. */
function withoutFence(text: string): string {
  const opening = /^(\s*)```[\w-]* *\n/.exec(text);
  const body = text.trimEnd();
  return opening && body.endsWith('\n```') ? `${opening[1]}\n${body.slice(opening[0].length, -3)}` : text;
}

function isJson(text: string, name: string): boolean {
  if (/\.ya?ml$/i.test(name)) return false;
  return /\.(json[lc]?|ndjson)$/i.test(name) || startsLikeJson(text);
}
