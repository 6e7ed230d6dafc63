import { ErrandError } from '../core/errors.ts';
import type { DelegateRequest } from '../core/requests.ts';
import type { Document } from './documents/document.ts';
import { parseDocuments } from './documents/parse.ts';
import { TASKS_FILE } from './limits.ts';
import { InputPosition } from './reading/values.ts';
import { DELEGATE_SHAPE, readDelegateRequest } from './requests.ts';
import { nameOfFile, readTextFile } from './text-file.ts';

/** A batch from JSON, JSON Lines or YAML: a list, or an object with `tasks`. `-` is stdin. */
export async function readTasksFile(pathOrDash: string, cwd: string): Promise<DelegateRequest> {
  const name = nameOfFile(pathOrDash);
  const documents = await parseDocuments(await readTextFile(pathOrDash, cwd, TASKS_FILE), name, 'invalid_input');
  const [first, second] = documents;
  if (!first) throw new ErrandError('invalid_input', `${name} holds no tasks. ${DELEGATE_SHAPE}`);
  const { value, lineOf } = second ? asList(documents) : first;
  return readDelegateRequest(value, new InputPosition({ code: 'invalid_input', file: { name, lineOf } }));
}

/** Each line of JSON Lines, or each document of a YAML stream, is one task. */
function asList(documents: Document[]): Document {
  return {
    value: documents.map(({ value }) => value),
    lineOf: ([index, ...rest]) => documents[Number(index)]?.lineOf(rest) ?? 1,
  };
}
