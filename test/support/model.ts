import { chat } from '../../src/demo/model-dialect.ts';
import { sendJson, startModelServer } from '../../src/demo/model-server.ts';
import { anthropic } from './dialects/anthropic.ts';
import { gemini } from './dialects/gemini.ts';
import { refusalOf } from './dialects/refusals.ts';
import { responses } from './dialects/responses.ts';

// Each agent's shell tool, and the arguments that it wants for a command.
const SHELL_TOOLS = {
  terminal: (command) => ({ command }),
  Bash: (command) => ({ command, description: 'Run a command' }),
  bash: (command) => ({ command, description: 'Run a command' }),
  run_shell_command: (command) => ({ command, description: 'Run a command' }),
  exec_command: (cmd) => ({ cmd }),
  shell_command: (command) => ({ command }),
};
const USUAL_SHELL = { chat: 'bash', anthropic: 'Bash', responses: 'exec_command', gemini: 'run_shell_command' };

/**
 * A scripted model that speaks Anthropic Messages, OpenAI Responses, OpenAI chat and Gemini.
 *
 * `script` is one of:
 * - a function from the request to a step;
 * - a list of steps or functions, indexed by `request.turn`, whose last one repeats. A retry has the same turn;
 * - an object of those, keyed by text in the first prompt. The longest key that matches wins.
 *
 * src/demo/model-server.ts describes requests and steps. Here a step, or one of its `calls`, may also be
 * `{ tool, args }`, where `tool` may leave out a prefix such as `mcp__errand__`, or `{ shell }`, a command for whichever
 * shell tool is offered.
 *
 * The tool-less requests that agent programs make on the side, for a title say, reach neither `script` nor `requests`.
 * Nor does a request that the real API would refuse. That gets status 400, and the reason is added to `refusals`.
 */
export async function startModel(script) {
  const requests = [];
  const refusals = [];
  const server = await startModelServer(
    async (request) => {
      if (isAside(request)) return request.path.endsWith(':generateContent') ? '{}' : 'A title';
      const error = refusalOf(request);
      if (error) {
        refusals.push(error);
        return { status: 400, error };
      }
      requests.push(request);
      return withCalls(await stepOf(script, request), request);
    },
    { dialects: [chat, anthropic, responses, gemini], otherwise },
  );
  return { ...server, requests, refusals };
}

function isAside({ tools, headers }) {
  return tools.length === 0 && !isErrand(headers);
}

function isErrand(headers) {
  return /^errand\b/.test(headers['user-agent'] ?? '');
}

function otherwise(path, response) {
  if (/count_?tokens$/i.test(path)) sendJson(response, 200, { input_tokens: 100, totalTokens: 100 });
  else sendJson(response, 404, chat.error(`No such route: ${path}`, 404));
}

function stepOf(script, request) {
  if (typeof script === 'string') return script;
  if (typeof script === 'function') return script(request);
  if (Array.isArray(script)) {
    const step = script[Math.min(request.turn, script.length - 1)];
    return typeof step === 'function' ? step(request) : step;
  }
  const [key] = Object.keys(script)
    .filter((text) => request.prompt.includes(text))
    .sort((a, b) => b.length - a.length);
  if (key === undefined) throw new Error(`no script for the prompt ${JSON.stringify(request.prompt.slice(-300))}`);
  return stepOf(script[key], request);
}

function withCalls(step, request) {
  if (typeof step === 'string') return step;
  const calls = step.calls ?? (step.tool || step.shell ? [step] : []);
  return { ...step, calls: calls.map((call) => callOf(call, request)) };
}

function callOf({ tool, args, shell, id }, { tools, dialect, headers }) {
  if (shell === undefined) {
    const prefixed = tools.includes(tool)
      ? tool
      : tools.find((name) => name.endsWith(`_${tool}`) || name.endsWith(`-${tool}`));
    return { tool: prefixed ?? tool, args, id };
  }
  const offered = tools.find((name) => Object.hasOwn(SHELL_TOOLS, name));
  const name = offered ?? (isErrand(headers) ? 'terminal' : USUAL_SHELL[dialect]);
  return { tool: name, args: { ...SHELL_TOOLS[name](shell), ...args }, id };
}
