import { parseDocuments } from '../../config/documents/parse.ts';
import { nameOfFile, readTextFile } from '../../config/text-file.ts';
import { ErrandError } from '../../core/errors.ts';
import { isRecord, type JsonObject } from '../../core/json.ts';
import { currentFolder } from '../connect.ts';

/** A goal or a message as it was typed, or stdin for `-`. */
export async function readPrompt<Text extends string | undefined>(text: Text): Promise<Text | string> {
  return text === '-' ? readInput(text) : text;
}

/** `--context`, or the text of `--context-file`. */
export async function readContext(text: string | undefined, file: string | undefined): Promise<string | undefined> {
  return file === undefined ? text : readInput(file);
}

/** `--output-schema`: JSON, or the name of a JSON or YAML file. */
export async function readSchema(source: string): Promise<JsonObject> {
  const inline = source.trimStart().startsWith('{');
  const name = inline ? '--output-schema' : nameOfFile(source);
  const text = inline ? source : await readInput(source);
  const [schema, ...others] = await parseDocuments(text, name, 'invalid_input');
  if (isRecord(schema?.value) && others.length === 0) return schema.value as JsonObject;
  throw new ErrandError('invalid_input', `${name} must hold one JSON Schema, such as {"type": "object"}.`);
}

export function requireUnread(file: string): void {
  if (file !== '-' || !process.stdin.readableEnded) return;
  throw new ErrandError('invalid_input', 'Only one input can be read from stdin. Give the others as text or files.');
}

function readInput(file: string): Promise<string> {
  requireUnread(file);
  return readTextFile(file, currentFolder());
}
