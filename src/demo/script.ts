// What the scripted model says and does in `errand demo`.

import type { BatchOutcome } from '../core/outcome.ts';
import type { TaskRequest } from '../core/requests.ts';
import type { ModelRequest, Step } from './model-server.ts';

export const LEAD_GOAL = 'Get the shop ready for release';
const QUESTION = 'Does charge() take cents or dollars?';
const TEST = 'node cart.test.mjs';

const FIX = {
  goal: 'Fix the failing test',
  context: `Run it with: ${TEST}. The mistake is in cart.mjs, not in the test.`,
  verify: TEST,
} satisfies TaskRequest;
const SUMMARISE = {
  goal: 'Summarise the docs',
  context: 'One line for each file in docs/.',
  access: 'read',
} satisfies TaskRequest;
const STUCK = {
  goal: 'Draft the release notes',
  context: "This task's model stops answering, and only its keep-alives go on.",
  inactivity: '4s',
} satisfies TaskRequest;

/** Decides one response of the model, given the real results of the agent's tool calls so far. */
type ScriptedResponse = (results: string[]) => Step;

const RESPONSES_BY_GOAL: Record<string, ScriptedResponse[]> = {
  [LEAD_GOAL]: [
    () => callTool('Three jobs that can run side by side.', 'delegate_task', { tasks: [FIX, SUMMARISE, STUCK] }),
    () =>
      callTool('One question is for another project.', 'ask_agent', { address: 'payments/Main', message: QUESTION }),
    (results) => say(combineOutcomes(results)),
  ],
  [FIX.goal]: [
    () => callTool('First I will see it fail.', 'terminal', { command: TEST }),
    () => callTool('It gives 350 instead of 600.', 'read_file', { path: 'cart.mjs' }),
    () =>
      callTool('The total ignores the quantity.', 'edit_file', {
        path: 'cart.mjs',
        old_string: 'item.price',
        new_string: 'item.price * item.quantity',
      }),
    () => callTool('Now it should pass.', 'terminal', { command: TEST }),
    (results) => say(`total() ignored the quantity. Now: ${find(/\d+ test passed/, results.at(-1))}.`),
  ],
  [SUMMARISE.goal]: [
    () => callTool('There are two files.', 'read_file', { path: 'docs/shipping.md' }),
    () => callTool('And the other one.', 'read_file', { path: 'docs/returns.md' }),
    (results) => say(results.map((text) => find(/[A-Z][^.\n]+ [^.\n]+\./, text)).join(' ')),
  ],
  [STUCK.goal]: [() => ({ hang: 'ping' })],
  [QUESTION]: [
    () => callTool('The API will say.', 'read_file', { path: 'api.mjs' }),
    ([source]) => say(`api.mjs says: ${find(/The amount is [^.]+\./, source)}`),
  ],
};

/** Chooses the model's next step. The tools really run, so everything that the model reports is a real result. */
export function demoScript({ prompt, turn, results }: ModelRequest): Step {
  const [, responses = []] = Object.entries(RESPONSES_BY_GOAL).find(([goal]) => prompt.includes(goal)) ?? [];
  const next = responses[turn];
  return next?.(results) ?? say('BLOCKED: the script of the demo does not cover this turn.');
}

/** Whether the stuck task timed out and every other task completed. */
export function wentAsScripted({ results }: BatchOutcome): boolean {
  const reasons = results.map(({ exit_reason }) => exit_reason);
  return reasons.join() === 'completed,completed,inactivity,completed,completed';
}

function say(text: string): Step {
  return { text: text.split(/(?<= )/), everyMs: 35 };
}

function callTool(thought: string, tool: string, args: NonNullable<Step['calls']>[number]['args']): Step {
  return { ...say(thought), everyMs: 70, calls: [{ tool, args }] };
}

function find(pattern: RegExp, result = ''): string {
  return pattern.exec(result)?.[0] ?? `(unexpected: ${result.slice(0, 200)})`;
}

function combineOutcomes(toolResults: string[]): string {
  const outcomes = toolResults.flatMap((text) => (JSON.parse(text) as Partial<BatchOutcome>).results ?? []);
  const topics = ['Test', 'Docs', 'Release notes', 'Payments'];
  return outcomes
    .map(
      ({ status, summary }, index) =>
        `- ${topics[index]}: ${status === 'completed' ? summary : `not done (${status}).`}`,
    )
    .join('\n');
}
