import { setTimeout as sleep } from 'node:timers/promises';
import { parseDuration } from '../config/duration.ts';
import type { Delegation, Receipt, SubmitOptions, WaitOptions } from '../core/delegation.ts';
import { ErrandError } from '../core/errors.ts';
import { newId } from '../core/ids.ts';
import type { BatchOutcome } from '../core/outcome.ts';
import { ASK_AGENT, type Definition } from '../tools/delegation/definitions.ts';
import { DELEGATE_AND_CONTROL, delegationTools } from '../tools/delegation/index.ts';
import { LibraryCaller } from './library-caller.ts';
import type { AgentTool, Errand, ErrandOptions, FollowOptions, StartOptions } from './types.ts';

type Submit<Rest> = (delegation: Delegation, rest: Rest, options: SubmitOptions) => Promise<Receipt>;

/** errand for a program. Nothing is opened or started until the first call. */
export function createErrand(options: ErrandOptions = {}): Errand {
  const instance = new LibraryCaller(options);
  const use = <T>(call: (delegation: Delegation) => Promise<T>) => instance.use('user', call);

  const start = <Rest extends object>(given: StartOptions & Rest, submit: Submit<Omit<Rest, keyof StartOptions>>) =>
    use(async (delegation) => {
      const { signal, onEvent, wait, detach, key, ...rest } = checked(given);
      const timeoutMs = detach ? 0 : timeoutOf({ wait });
      signal?.throwIfAborted();
      const ids = [(await submit(delegation, rest, { key })).batch_id];
      const stop = () => void delegation.stop(ids).catch(() => {});
      if (signal?.aborted) stop();
      signal?.addEventListener('abort', stop);
      try {
        return await follow(delegation, ids, { timeoutMs, signal: instance.closing }, onEvent);
      } finally {
        signal?.removeEventListener('abort', stop);
      }
    });

  return {
    delegate: (request, given = {}) =>
      start(given, (errand, rest, submit) => errand.delegate(withSettings(request, rest), submit)),
    run: (request, given = {}) =>
      start(given, (errand, rest, submit) =>
        errand.run(withSettings(typeof request === 'string' ? { goal: request } : request, rest), submit),
      ),
    ask: (address, message, given = {}) =>
      start(given, (errand, rest, submit) => errand.ask({ ...rest, address, message }, submit)),
    resume: (id, message, given = {}) =>
      start(given, (errand, rest, submit) => errand.resume({ ...rest, id, message }, submit)),
    wait: (ids, given = {}) =>
      use((errand) => {
        const signal = AbortSignal.any([instance.closing, checked(given).signal ?? instance.closing]);
        return follow(errand, [ids].flat(), { until: given.until, timeoutMs: timeoutOf(given), signal }, given.onEvent);
      }),
    show: (ids) => use((errand) => errand.show([ids].flat())),
    steer: (id, text) => use(async (errand) => void (await errand.steer(id, text))),
    stop: (ids) =>
      use(async (errand) => {
        await errand.stop([ids].flat());
        return errand.wait([ids].flat(), { signal: instance.closing });
      }),
    list: () => use((errand) => errand.list()),
    agents: () => use((errand) => errand.agents()),
    diff: (id) => use((errand) => errand.diff(id)),
    merge: (id) => use((errand) => errand.merge(id)),
    discard: (id) => use((errand) => errand.discard(id)),
    tools: () => agentTools(instance),
    close: () => instance.close(),
  };
}

/** Settings may stand among the options, as they do for `ask`. The request's own come first. */
function withSettings<Request extends object>(request: Request, settings: object): Request {
  if (Object.keys(settings).length === 0) return request;
  return Object.assign({}, settings, Array.isArray(request) ? { tasks: request } : request) as Request;
}

function checked<Options extends FollowOptions>(options: Options): Options {
  const misuse = (problem: string) => new ErrandError('invalid_input', problem);
  if (typeof options !== 'object' || options === null) throw misuse('The options of a call must be an object.');
  const { signal, onEvent } = options;
  if (signal !== undefined && !(signal instanceof AbortSignal)) throw misuse('`signal` must be an AbortSignal.');
  if (onEvent !== undefined && typeof onEvent !== 'function') throw misuse('`onEvent` must be a function.');
  return options;
}

function timeoutOf({ wait }: FollowOptions): number | undefined {
  return wait === undefined ? undefined : wait === 0 ? 0 : parseDuration(wait, 'wait');
}

const EVENT_POLL_MS = 100;

/** Waits for outcomes, and meanwhile hands every transcript entry to `onEvent`, the last one before it resolves. */
export async function follow(
  delegation: Delegation,
  ids: string[],
  options: WaitOptions,
  onEvent: FollowOptions['onEvent'],
): Promise<BatchOutcome> {
  if (!onEvent) return delegation.wait(ids, options);
  const over = new AbortController();
  const signal = AbortSignal.any([over.signal, ...(options.signal ? [options.signal] : [])]);
  const outcome = delegation.wait(ids, { ...options, signal }).finally(() => over.abort());
  outcome.catch(() => {});

  let after = 0;
  try {
    for (;;) {
      const wasOver = over.signal.aborted;
      const entries = await delegation.logs({ ids, descendants: true, after });
      for (const entry of entries) onEvent(entry);
      after = entries.at(-1)?.seq ?? after;
      if (entries.length > 0) continue;
      if (wasOver) return await outcome;
      await sleep(EVENT_POLL_MS, undefined, { signal: over.signal }).catch(() => {});
    }
  } finally {
    over.abort();
  }
}

/** The delegation tools, in the shape of the AI SDK. A model calls them, so they have an agent's rights. */
export function agentTools(instance: LibraryCaller): ReturnType<Errand['tools']> {
  return { delegate_task: agentTool(instance, DELEGATE_AND_CONTROL), ask_agent: agentTool(instance, ASK_AGENT) };
}

function agentTool(instance: LibraryCaller, { name, description, inputSchema }: Definition): AgentTool {
  const schema = () => structuredClone(inputSchema);
  return {
    description,
    inputSchema: {
      '~standard': {
        version: 1,
        vendor: 'errand',
        // The tool checks its own input, and forgives more than the schema says.
        validate: (value) => ({ value }),
        jsonSchema: { input: schema, output: schema },
      },
    },
    execute: (input, { abortSignal } = {}) =>
      instance.use('agent', async (delegation) => {
        const tool = delegationTools(delegation, { delegate: true, ask: true }).find((each) => each.name === name);
        if (!tool) throw new Error(`There is no tool called ${name}.`);
        const signal = AbortSignal.any([instance.closing, ...(abortSignal ? [abortSignal] : [])]);
        return (await tool.run(input, { key: newId(), signal, output() {} })).text;
      }),
  };
}
