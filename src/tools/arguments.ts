import { isRecord } from '../core/json.ts';

interface Types {
  string: string;
  number: number;
  boolean: boolean;
}

interface Parameter {
  type: keyof Types;
  description: string;
  required?: true;
  /** The empty string is a value here, not an omission. */
  mayBeEmpty?: true;
  /** What other agents' tools call it, and so what models send. */
  aliases?: string[];
}

export type Parameters = Record<string, Parameter>;

export type Arguments<P extends Parameters> = {
  [Name in keyof P]: Types[P[Name]['type']] | (P[Name] extends { required: true } ? never : undefined);
};

/** Reads a model's arguments as it meant them. What cannot be understood gets an error that shows the right shape. */
export function readArguments<P extends Parameters>(tool: string, parameters: P, input: unknown): Arguments<P> {
  const given = new Map(Object.entries(isRecord(input) ? input : {}).map(([key, value]) => [spelling(key), value]));
  const entries = Object.entries(parameters).map(([name, parameter]) => {
    const raw = [name, ...(parameter.aliases ?? [])]
      .map((key) => given.get(spelling(key)))
      .find((value) => value != null && (value !== '' || parameter.mayBeEmpty));
    const value = raw === undefined ? undefined : COERCE[parameter.type](raw);
    if (value !== undefined || (raw === undefined && !parameter.required)) return [name, value];
    const problem = raw === undefined ? 'is missing' : `must be a ${parameter.type}`;
    throw new Error(`"${name}" ${problem}. Call ${tool} with ${shapeOf(parameters)}`);
  });
  return Object.fromEntries(entries);
}

const COERCE: { [Type in keyof Types]: (value: unknown) => Types[Type] | undefined } = {
  string: (value) => (typeof value === 'object' ? undefined : String(value)),
  number(value) {
    const number = typeof value === 'string' ? Number(value) : value;
    return typeof number === 'number' && Number.isFinite(number) ? number : undefined;
  },
  boolean(value) {
    if (/^(true|yes|1)$/i.test(String(value))) return true;
    return /^(false|no|0)$/i.test(String(value)) ? false : undefined;
  },
};

/** `filePath`, `file-path` and `file_path` are one key. */
function spelling(key: string): string {
  return key.replace(/[_-]/g, '').toLowerCase();
}

function shapeOf(parameters: Parameters): string {
  const fields = Object.entries(parameters).map(
    ([name, { type, required }]) => `"${name}": <${required ? '' : 'optional '}${type}>`,
  );
  return `{${fields.join(', ')}}`;
}
