import { flag } from '../../config/reading/values.ts';
import { readCallOptions, TOOL_CALL } from '../../config/requests.ts';
import { ErrandError } from '../../core/errors.ts';
import { isRecord, isTextTooDeep, isValueTooDeep, tooDeepError } from '../../core/json.ts';
import type { CallOptions } from '../../core/requests.ts';
import { oneLine } from '../../core/text.ts';

const ID_KEYS = ['id', 'ids', 'subagent_id', 'task_id', 'task_ids', 'batch_id'];

/** The arguments of a tool call, read the way that models write them: `null`, `""` and `[]` mean omitted. */
export class DelegationArguments {
  readonly raw: unknown;
  readonly #fields: Record<string, unknown>;

  constructor(raw: unknown) {
    this.raw = raw;
    const fields = parsed(raw);
    this.#fields = isRecord(fields) ? fields : {};
  }

  text(key: string): string | undefined {
    const value = this.#get(key);
    if (value === undefined || typeof value === 'string') return value;
    if (typeof value === 'number') return String(value);
    throw invalid(key, 'text', value);
  }

  flag(key: string): boolean {
    return flag(this.#get(key) ?? false, TOOL_CALL.at(key));
  }

  choice<Value extends string>(key: string, values: readonly Value[]): Value | undefined {
    const value = this.#get(key);
    const found = values.find((candidate) => candidate === String(value).trim().toLowerCase());
    if (value !== undefined && found === undefined) throw invalid(key, `one of ${values.join(', ')}`, value);
    return found;
  }

  /** The settings among the arguments, without those that an agent may not set. */
  options(): CallOptions {
    return readCallOptions(this.#fields, TOOL_CALL);
  }

  offset(): number {
    const value = this.#get('offset') ?? 0;
    if (!/^\d{1,15}$/.test(String(value))) throw invalid('offset', 'a whole number, 0 or more', value);
    return Number(value);
  }

  /** Reads ids from the documented argument `key`, or from any other name under which a model may have seen an id. */
  ids(key: string): [string, ...string[]] {
    const value = [key, ...ID_KEYS].map((name) => this.#get(name)).find((found) => found !== undefined);
    const list = typeof value === 'string' && value.trimStart().startsWith('[') ? parsed(value) : value;
    const items = [list].flat();
    const [first, ...rest] = items.flatMap((item) => String(item).match(/[^\s,]+/g) ?? []);
    if (first === undefined || items.some((item) => typeof item !== 'string' && typeof item !== 'number')) {
      throw invalid(key, 'the task_id or batch_id from an earlier reply', value);
    }
    return [first, ...rest];
  }

  id(key: string): string {
    const [id, ...others] = this.ids(key);
    if (others.length > 0) throw invalid(key, 'one id', [id, ...others]);
    return id;
  }

  #get(key: string): unknown {
    const value = this.#fields[key];
    const blank = typeof value === 'string' ? value.trim() === '' : Array.isArray(value) && value.length === 0;
    return value === null || blank ? undefined : value;
  }
}

function parsed(value: unknown): unknown {
  if (typeof value === 'string' ? isTextTooDeep(value) : isValueTooDeep(value)) throw tooDeepError('The call');
  try {
    return typeof value === 'string' ? JSON.parse(value) : value;
  } catch {
    return undefined;
  }
}

function invalid(key: string, expected: string, value: unknown): ErrandError {
  const got = value === undefined ? 'it is missing' : `got ${oneLine(JSON.stringify(value), 80)}`;
  return new ErrandError('invalid_input', `\`${key}\` must be ${expected}, but ${got}.`);
}
