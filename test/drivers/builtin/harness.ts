import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { createBuiltinDriver } from '../../../src/drivers/builtin/index.ts';
import { startModel } from '../../support/model.ts';

/** One provider for each wire format, with the variable that holds its key. */
export const WIRES = [
  { dialect: 'chat', model: 'local-model', keyVariable: 'ERRAND_API_KEY' },
  { dialect: 'anthropic', model: 'anthropic/claude-sonnet-4-5', keyVariable: 'ANTHROPIC_API_KEY' },
  { dialect: 'responses', model: 'openai/gpt-5', keyVariable: 'OPENAI_API_KEY' },
  { dialect: 'gemini', model: 'google/gemini-3-pro-preview', keyVariable: 'GEMINI_API_KEY' },
];

export const KEYS = Object.fromEntries(
  [...WIRES.map(({ keyVariable }) => keyVariable), 'OPENROUTER_API_KEY'].map((name) => [name, `dummy-${name}`]),
);

/** A retry that does not keep the test waiting. */
export const AT_ONCE = { 'retry-after-ms': '1' };

/** A script that gives each request the next step, whether or not it is a retry. The last one repeats. */
export function inOrder(...steps) {
  return (request) => {
    const step = steps.length > 1 ? steps.shift() : steps[0];
    return typeof step === 'function' ? step(request) : step;
  };
}

/** A tool that notes its calls in `calls`. */
export function tool(name, { run = () => `${name} ran`, ...more } = {}) {
  const calls = [];
  return {
    name,
    description: `The ${name} tool`,
    inputSchema: { type: 'object', properties: { what: { type: 'string' } } },
    effect: 'none',
    repeatable: false,
    calls,
    async run(input, call) {
      calls.push({ input, key: call.key });
      return { text: await run(input, call) };
    },
    ...more,
  };
}

export function memoryJournal(stored = []) {
  const entries = [...stored];
  return {
    entries,
    read: () => structuredClone(entries),
    async append(more) {
      entries.push(...JSON.parse(JSON.stringify(more)));
    },
  };
}

export async function serve(script) {
  const server = await startModel(script);
  onTestFinished(() => server.close());
  return server;
}

/** A server that sends exactly the bytes that a test chooses. */
export async function rawServer(respond) {
  const requests = [];
  const server = createServer(async (request, response) => {
    requests.push({ url: request.url, body: request.method === 'GET' ? undefined : await json(request) });
    respond(response, requests.length);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, requests, server };
}

/** Opens the builtin agent against a scripted model, with `tools` as its whole tool set. */
export async function openAgent(script, options = {}) {
  const {
    model = 'local-model',
    tools = [tool('look')],
    entry,
    settings,
    functions,
    object,
    onEvent,
    spec,
    ...more
  } = options;
  const { server = await serve(script), env = KEYS, ...overrides } = more;
  const driver = createBuiltinDriver({ tools, model: object });
  const agent = object
    ? { model: object.modelId }
    : await driver.prepare({ ...driver.presets[0], model, base_url: server.url, ...entry }, { cwd: '/', env });
  const controller = new AbortController();
  const events = [];
  const context = {
    taskId: 'task-1',
    spec: {
      lineage: { depth: 1, asked: [] },
      settings: { max_iterations: 50, max_depth: 1, max_hops: 4, access: 'write', env_allow: [], ...settings },
      functions: { model: object?.modelId, tools: true, builtinTools: false, ...functions },
      agent,
      ...spec,
    },
    agent,
    folder: '/no-such-folder',
    home: '/no-such-home',
    env,
    instructions: 'End with a report.',
    session: undefined,
    recovering: false,
    journal: memoryJournal(),
    processes: { canConfine: async () => false },
    signal: controller.signal,
    emit(event) {
      events.push(event);
      onEvent?.(event, controller);
    },
    beforeChanges: async () => {},
    ...overrides,
  };
  const session = await driver.open(context);
  onTestFinished(() => {
    controller.abort();
    return session.close();
  });
  return {
    session,
    events,
    requests: server.requests,
    refusals: server.refusals,
    journal: context.journal,
    abort: () => controller.abort(),
    turn: (prompt = 'Do the job') => session.turn(prompt),
    eventsOf: (type) => events.filter((event) => event.type === type),
  };
}

/** The finished messages, as the runner would put them together from the events. */
export function messagesIn(events) {
  const messages = [''];
  for (const event of events) {
    if (event.type === 'text') messages.push(messages.pop() + event.text);
    if (event.type === 'text_void') messages[messages.length - 1] = '';
    if (event.type === 'message_end') messages.push('');
  }
  return messages.slice(0, -1);
}
