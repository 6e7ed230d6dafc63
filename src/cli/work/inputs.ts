import { readTextFile } from '../../config/text-file.ts';
import { ErrandError, messageOf } from '../../core/errors.ts';
import { isRecord, type JsonObject } from '../../core/json.ts';
import { currentFolder } from '../connect.ts';

/** `--context`, or the text of `--context-file`. */
export async function readContext(text: string | undefined, file: string | undefined): Promise<string | undefined> {
  return file === undefined ? text : readTextFile(file, currentFolder());
}

/** `--output-schema`: JSON, or the name of a file that holds it. */
export async function readSchema(source: string): Promise<JsonObject> {
  const inline = source.trimStart().startsWith('{');
  const text = inline ? source : await readTextFile(source, currentFolder());
  const refusal = (cause: string) =>
    new ErrandError('invalid_input', `${inline ? '--output-schema' : source} is not a JSON Schema: ${cause}`);
  let schema: JsonObject;
  try {
    schema = JSON.parse(text);
  } catch (error) {
    throw refusal(messageOf(error));
  }
  if (!isRecord(schema)) throw refusal('expected an object.');
  return schema;
}
