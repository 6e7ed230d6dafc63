import { resolve } from 'node:path';
import { type CallerOptions, type ErrandHandle, openErrand } from '../compose/open-errand.ts';
import type { DelegationApi } from '../core/delegation.ts';
import { ErrandError } from '../core/errors.ts';
import { newId } from '../core/ids.ts';
import { isRecord } from '../core/json.ts';
import type { ErrandOptions } from './types.ts';

/**
 * The program that called `createErrand`, as a caller of errand. Opens errand on first use, and keeps track of the
 * calls in flight so that `close` can wait for them.
 */
export class LibraryCaller {
  readonly #options: ErrandOptions;
  readonly #caller: Omit<CallerOptions, 'kind'>;
  readonly #callsInFlight = new Set<Promise<unknown>>();
  readonly #closing = new AbortController();
  #errand: Promise<ErrandHandle> | undefined;
  #closed: Promise<void> | undefined;

  constructor(options: ErrandOptions) {
    const { cwd = '.', model, tools, builtinTools = false, trust, env: _env, ...defaults } = validateOptions(options);
    const modelObject = typeof model === 'object' ? model : undefined;
    this.#options = options;
    this.#caller = {
      id: newId(),
      cwd: resolve(cwd),
      trust,
      defaults: typeof model === 'string' ? { ...defaults, model } : defaults,
      functions:
        modelObject || tools ? { model: modelObject?.modelId, tools: tools !== undefined, builtinTools } : undefined,
    };
  }

  /** Aborted by `close`, once the tasks that run in this process have ended. */
  get closing(): AbortSignal {
    return this.#closing.signal;
  }

  /** Runs one call, with the rights of the program itself (`user`) or of the program's model (`agent`). */
  withDelegation<T>(kind: CallerOptions['kind'], use: (delegation: DelegationApi) => Promise<T>): Promise<T> {
    if (this.#closed) return Promise.reject(new ErrandError('closed', 'This errand instance has been closed.'));
    this.#errand ??= this.#open();
    const result = this.#errand.then((errand) => use(errand.delegationFor({ ...this.#caller, kind })));
    const finished: Promise<unknown> = result.catch(() => {}).then(() => this.#callsInFlight.delete(finished));
    this.#callsInFlight.add(finished);
    return result;
  }

  close(): Promise<void> {
    this.#closed ??= this.#close();
    return this.#closed;
  }

  /** Tasks in this process are stopped before the waits are ended, so that those waits return final outcomes. */
  async #close(): Promise<void> {
    const errand = await this.#errand?.catch(() => undefined);
    await errand?.stopInProcess();
    this.#closing.abort();
    await Promise.all(this.#callsInFlight);
    await errand?.close();
  }

  async #open(): Promise<ErrandHandle> {
    const { model, tools, env = process.env } = this.#options;
    if (!this.#caller.functions) return openErrand({ env });
    const [{ InProcessLauncher }, { functionTools }] = await Promise.all([
      import('../compose/in-process-launcher.ts'),
      import('../tools/functions.ts'),
    ]);
    const objects = {
      model: typeof model === 'object' ? model : undefined,
      tools: tools && (await functionTools(tools)),
    };
    return openErrand({ env, inProcess: (store) => new InProcessLauncher(store, env, objects) });
  }
}

/** Validates the options that only the library has. The planner validates the settings among them. */
function validateOptions(options: ErrandOptions): ErrandOptions {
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
