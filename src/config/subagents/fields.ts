// Splits a subagent file into its fields: the front matter and body of a Markdown file, or the keys of a TOML file.

import { getStaticTOMLValue, ParseError, parseTOML } from 'toml-eslint-parser';
import { isRecord } from '../../core/json.ts';
import { DocumentSyntaxError } from '../documents/document.ts';
import { parseYaml } from '../documents/yaml.ts';

/** A field that does not parse has the error as its value, because that matters only if errand uses the field. */
export type Fields = Map<string, { value: unknown; line: number }>;

const FENCE = /^---+\s*$/;
const KEY = /^["']?([\w-]+)["']?[ \t]*:/;
const INDENTED_RIGHTS = /^\s+(tools|disallowedTools|permissions?|permissionMode):/;

/** Letter case and separators make no difference, so `mcpServers` is `mcp_servers`. */
export function foldKey(key: string): string {
  return key.toLowerCase().replace(/[_-]/g, '');
}

export function parseMarkdown(text: string): { fields: Fields; body: string } {
  const lines = text.split('\n');
  const start = lines.findIndex((line) => line.trim() !== '');
  if (!FENCE.test(lines[start] ?? ''))
    throw new DocumentSyntaxError(1, 'there is no front matter between "---" lines.');
  const end = lines.findIndex((line, index) => index > start && FENCE.test(line));
  if (end === -1) throw new DocumentSyntaxError(start + 1, 'the front matter has no closing "---".');
  // The lines above stay as empty ones, so that line numbers are those of the file.
  const frontMatter = lines.slice(0, end).fill('', 0, start + 1);
  const body = lines.slice(end + 1).join('\n');
  return { fields: asOneDocument(frontMatter) ?? fieldByField(frontMatter), body: body.trim() };
}

export function parseToml(text: string): Fields {
  try {
    const program = parseTOML(text);
    const lineOf = (key: string) =>
      program.body[0].body.find((node) => getStaticTOMLValue(node.key)[0] === key)?.loc.start.line ?? 1;
    return fieldsOf(getStaticTOMLValue(program), lineOf);
  } catch (error) {
    throw error instanceof ParseError ? new DocumentSyntaxError(error.lineNumber, `${error.message}.`) : error;
  }
}

function fieldsOf(object: object, lineOf: (key: string) => number): Fields {
  return new Map(Object.entries(object).map(([key, value]) => [foldKey(key), { value, line: lineOf(key) }]));
}

function asOneDocument(lines: string[]): Fields | undefined {
  try {
    const [document] = parseYaml(lines.join('\n'));
    // An indented description with a colon is valid YAML, but as a map.
    if (!isRecord(document?.value) || isRecord(document.value.description)) return undefined;
    return fieldsOf(document.value, (key) => document.lineOf([key]));
  } catch (error) {
    if (error instanceof DocumentSyntaxError) return undefined;
    throw error;
  }
}

/** Much front matter is not valid YAML, mostly for a description with colons and examples. Claude Code accepts it. */
function fieldByField(lines: string[]): Fields {
  const written: { key: string; line: number; lines: string[] }[] = [];
  const lastExampleEnd = lines.findLastIndex((line) => line.includes('</example>'));
  let isInExample = false;
  for (const [index, line] of lines.entries()) {
    const [start = '', key] = (!isInExample && KEY.exec(line)) || [];
    const current = written.at(-1);
    if (key) {
      written.push({ key, line: index + 1, lines: [line.slice(start.length)] });
    } else if (!isInExample && INDENTED_RIGHTS.test(line)) {
      // Taking this line for a part of the field above would lift the limit that it sets.
      throw new DocumentSyntaxError(index + 1, 'this key is indented, and the front matter is not valid YAML.');
    } else {
      current?.lines.push(line);
    }
    const balance = line.lastIndexOf('<example>') - line.lastIndexOf('</example>');
    if (balance !== 0) isInExample = balance > 0 && index < lastExampleEnd;
  }

  const fields: Fields = new Map();
  for (const { key, line, lines } of written) {
    const isRepeated = fields.has(foldKey(key));
    const value = isRepeated
      ? new DocumentSyntaxError(line, `the key "${key}" appears twice.`)
      : fieldValue(foldKey(key), lines.join('\n'), line);
    fields.set(foldKey(key), { value, line });
  }
  return fields;
}

function fieldValue(key: string, text: string, line: number): unknown {
  try {
    const [document] = parseYaml(`${key}: ${text}`);
    const value = isRecord(document?.value) ? document.value[key] : undefined;
    return key === 'description' && isRecord(value) ? text.trim() : value;
  } catch (error) {
    if (!(error instanceof DocumentSyntaxError)) throw error;
    if (key === 'description' || text.trim() === '*') return text.trim();
    return new DocumentSyntaxError(line, `the value of ${key} is not valid YAML.`);
  }
}
