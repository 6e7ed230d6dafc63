import { refuseInAgentsShell } from '../compose/open-errand.ts';
import type { DelegationApi, Receipt, SubmitOptions } from '../core/delegation.ts';
import { parseDuration } from '../core/duration.ts';
import { ErrandError } from '../core/errors.ts';
import { newId } from '../core/ids.ts';
import { ASK_AGENT, DELEGATE_AND_CONTROL, type DelegationToolDefinition } from '../tools/delegation/definitions.ts';
import { libraryTools } from '../tools/delegation/index.ts';
import { eitherSignal, follow } from './follow.ts';
import { LibraryCaller } from './library-caller.ts';
import type { AgentTool, Errand, ErrandOptions, FollowOptions, StartOptions } from './types.ts';

/** Submits one request. `fields` are the call's options, apart from the `StartOptions`. */
type Submit<Fields> = (delegation: DelegationApi, fields: Fields, options: SubmitOptions) => Promise<Receipt>;

/** errand for a program. Nothing is opened or started until the first call. */
export function createErrand(options: ErrandOptions = {}): Errand {
  const caller = new LibraryCaller(options);
  const asUser = <T>(use: (delegation: DelegationApi) => Promise<T>) => caller.withDelegation('user', use);
  const asPerson = async <T>(use: (delegation: DelegationApi) => Promise<T>) => {
    refuseInAgentsShell(options.env ?? process.env);
    return asUser(use);
  };

  /** Submits a request and waits for its outcomes. The call's `signal` stops the tasks, but does not end the wait. */
  const submitAndWait = <Fields extends object>(
    callOptions: StartOptions & Fields,
    submit: Submit<Omit<Fields, keyof StartOptions>>,
  ) =>
    asUser(async (delegation) => {
      const { signal, onEvent, onApproval, wait, detach, key, ...fields } = validateCallOptions(callOptions);
      const timeoutMs = detach ? 0 : parseWait(wait);
      signal?.throwIfAborted();
      const receipt = await submit(delegation, fields, { key });
      const ids = [receipt.batch_id];
      const stop = () => void delegation.stop(ids).catch(() => {});
      if (signal?.aborted) stop();
      signal?.addEventListener('abort', stop);
      try {
        return await follow(delegation, ids, { timeoutMs, signal: caller.closing }, { onEvent, onApproval });
      } finally {
        signal?.removeEventListener('abort', stop);
      }
    });

  return {
    delegate: (request, callOptions = {}) =>
      submitAndWait(callOptions, (delegation, fields, submitOptions) =>
        delegation.delegate(withSettings(request, fields), submitOptions),
      ),
    run: (request, callOptions = {}) =>
      submitAndWait(callOptions, (delegation, fields, submitOptions) =>
        delegation.run(withSettings(typeof request === 'string' ? { goal: request } : request, fields), submitOptions),
      ),
    ask: (address, message, callOptions = {}) =>
      submitAndWait(callOptions, (delegation, fields, submitOptions) =>
        delegation.ask({ ...fields, address, message }, submitOptions),
      ),
    resume: (id, message, callOptions = {}) =>
      submitAndWait(callOptions, (delegation, fields, submitOptions) =>
        delegation.resume({ ...fields, id, message }, submitOptions),
      ),
    wait: (ids, callOptions = {}) =>
      asUser((delegation) => {
        const { until, wait, signal, ...listeners } = validateCallOptions(callOptions);
        const waitOptions = { until, timeoutMs: parseWait(wait), signal: eitherSignal(caller.closing, signal) };
        return follow(delegation, [ids].flat(), waitOptions, listeners);
      }),
    show: (ids) => asUser((delegation) => delegation.show([ids].flat())),
    steer: (id, text) =>
      asUser(async (delegation) => {
        await delegation.steer(id, text);
      }),
    stop: (ids) =>
      asUser(async (delegation) => {
        await delegation.stop([ids].flat());
        return delegation.wait([ids].flat(), { signal: caller.closing });
      }),
    list: () => asUser((delegation) => delegation.list()),
    agents: () => asUser((delegation) => delegation.agents()),
    subagents: () => asUser((delegation) => delegation.subagents()),
    usage: (query) => asUser((delegation) => delegation.usage(query)),
    inbox: (query) => asUser((delegation) => delegation.inbox(query)),
    dismiss: (ids) => asUser((delegation) => delegation.dismiss([ids].flat())),
    approvals: (ids) => asUser((delegation) => delegation.approvals(ids === undefined ? undefined : [ids].flat())),
    approve: (approvalId) => asPerson((delegation) => delegation.approve(approvalId)),
    deny: (approvalId, text) => asPerson((delegation) => delegation.deny(approvalId, text)),
    diff: (id, callOptions) => asUser((delegation) => delegation.diff(id, callOptions)),
    merge: (id, callOptions) => asUser((delegation) => delegation.merge(id, callOptions)),
    discard: (id, callOptions) => asUser((delegation) => delegation.discard(id, callOptions)),
    land: (ids, { signal, onProgress, ...fields } = {}) =>
      asUser((delegation) =>
        delegation.land({ ...fields, ids: [ids].flat() }, { onProgress, signal: eitherSignal(caller.closing, signal) }),
      ),
    attachCommand: (id) => asUser((delegation) => delegation.attachCommand(id)),
    tools: () => ({
      delegate_task: agentTool(caller, DELEGATE_AND_CONTROL),
      ask_agent: agentTool(caller, ASK_AGENT),
    }),
    close: () => caller.close(),
  };
}

function validateCallOptions<Options extends FollowOptions>(options: Options): Options {
  const misuse = (problem: string) => new ErrandError('invalid_input', problem);
  if (typeof options !== 'object' || options === null) throw misuse('The options of a call must be an object.');
  const { signal, onEvent, onApproval } = options;
  if (signal !== undefined && !(signal instanceof AbortSignal)) throw misuse('`signal` must be an AbortSignal.');
  for (const [name, listener] of Object.entries({ onEvent, onApproval })) {
    if (listener !== undefined && typeof listener !== 'function') throw misuse(`\`${name}\` must be a function.`);
  }
  return options;
}

/** The `wait` option in milliseconds. Zero is not a valid duration elsewhere, but here it means "return at once". */
function parseWait(wait: FollowOptions['wait']): number | undefined {
  if (wait === undefined || wait === 0) return wait;
  return parseDuration(wait, 'wait');
}

/** Adds the settings from a call's options to its request. Where both have a setting, the request's value wins. */
function withSettings<Request extends object>(request: Request, settings: object): Request {
  if (Object.keys(settings).length === 0) return request;
  return Object.assign({}, settings, Array.isArray(request) ? { tasks: request } : request) as Request;
}

/** A delegation tool in the shape that the AI SDK expects. A model calls the tool, so it has only an agent's rights. */
function agentTool(caller: LibraryCaller, { name, description, inputSchema }: DelegationToolDefinition): AgentTool {
  const schema = () => structuredClone(inputSchema);
  return {
    description,
    inputSchema: {
      '~standard': {
        version: 1,
        vendor: 'errand',
        // The tool validates its own input, and accepts more spellings than the schema lists.
        validate: (value) => ({ value }),
        jsonSchema: { input: schema, output: schema },
      },
    },
    execute: (input, { abortSignal } = {}) =>
      caller.withDelegation('agent', async (delegation) => {
        const tool = libraryTools(delegation).find((each) => each.name === name);
        if (!tool) throw new Error(`There is no tool called ${name}.`);
        const signal = eitherSignal(caller.closing, abortSignal);
        const result = await tool.run(input, { key: newId(), signal, output() {} });
        return result.text;
      }),
  };
}
