import { resolve } from 'node:path';
import { type CallerOptions, type ErrandHandle, openErrand } from '../compose/open-errand.ts';
import type { Delegation } from '../core/delegation.ts';
import { ErrandError } from '../core/errors.ts';
import { newId } from '../core/ids.ts';
import { isRecord } from '../core/json.ts';
import type { ErrandOptions } from './types.ts';

/** What one `createErrand` holds: a way into errand that opens on first use, and the calls that are under way. */
export class LibraryCaller {
  readonly #options: ErrandOptions;
  readonly #visitor: Omit<CallerOptions, 'kind'>;
  readonly #calls = new Set<Promise<unknown>>();
  readonly #closing = new AbortController();
  #entrance: Promise<ErrandHandle> | undefined;
  #closed: Promise<void> | undefined;

  constructor(options: ErrandOptions) {
    const { cwd = '.', model, tools, builtinTools = false, trust, env: _env, ...defaults } = checked(options);
    const modelObject = typeof model === 'object' ? model : undefined;
    this.#options = options;
    this.#visitor = {
      id: newId(),
      cwd: resolve(cwd),
      trust,
      defaults: typeof model === 'string' ? { ...defaults, model } : defaults,
      functions:
        modelObject || tools ? { model: modelObject?.modelId, tools: tools !== undefined, builtinTools } : undefined,
    };
  }

  /** Aborted by `close`, once the tasks in this process have ended. */
  get closing(): AbortSignal {
    return this.#closing.signal;
  }

  /** Runs one call, as the program itself or as its agent. `close` lets the call finish first. */
  use<T>(kind: CallerOptions['kind'], call: (delegation: Delegation) => Promise<T>): Promise<T> {
    if (this.#closed) return Promise.reject(new ErrandError('closed', 'This errand instance has been closed.'));
    this.#entrance ??= this.#enter();
    const result = this.#entrance.then((entrance) => call(entrance.as({ ...this.#visitor, kind })));
    const settled: Promise<unknown> = result.catch(() => {}).then(() => this.#calls.delete(settled));
    this.#calls.add(settled);
    return result;
  }

  close(): Promise<void> {
    this.#closed ??= (async () => {
      const entrance = await this.#entrance?.catch(() => undefined);
      await entrance?.stopInProcess();
      this.#closing.abort();
      await Promise.all(this.#calls);
      await entrance?.close();
    })();
    return this.#closed;
  }

  async #enter(): Promise<ErrandHandle> {
    const { model, tools, env = process.env } = this.#options;
    if (!this.#visitor.functions) return openErrand({ env });
    const [{ InProcessLauncher }, { functionTools }] = await Promise.all([
      import('../compose/in-process-launcher.ts'),
      import('../tools/functions.ts'),
    ]);
    const functions = {
      model: typeof model === 'object' ? model : undefined,
      tools: tools && (await functionTools(tools)),
    };
    return openErrand({ env, inProcess: (store) => new InProcessLauncher(store, env, functions) });
  }
}

function checked(options: ErrandOptions): ErrandOptions {
  const misuse = (problem: string) => new ErrandError('invalid_input', `createErrand: ${problem}.`);
  const given: unknown = options;
  if (!isRecord(given)) throw misuse('expected an object of options');
  const { cwd, model, tools } = given;
  if (cwd !== undefined && typeof cwd !== 'string') throw misuse('`cwd` must be a path');
  if (tools !== undefined && !isRecord(tools)) throw misuse('`tools` must be an object of AI SDK tools, by name');
  const isModelObject = isRecord(model) && model.specificationVersion === 'v3' && typeof model.doStream === 'function';
  if (model !== undefined && typeof model !== 'string' && !isModelObject) {
    throw misuse("`model` must be a model's name, or a language model of AI SDK 6 (specification v3)");
  }
  return options;
}
