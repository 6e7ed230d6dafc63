// The work that `errand demo` hands out, and what the scripted model says and does about it.

import type { BatchOutcome } from '../core/outcome.ts';
import type { TaskRequest } from '../core/requests.ts';
import type { ModelRequest, Step } from './model-server.ts';

// The first two pass alone and fail together, because the email uses the function that the other task renames.
const RENAME = { goal: 'Rename dollars() to formatPrice()', verify: 'node receipt.test.mjs' } satisfies TaskRequest;
const EMAIL = { goal: 'Write the order email', verify: 'node email.test.mjs' } satisfies TaskRequest;
const WRAP = { goal: 'Charge for gift wrap', verify: 'node wrap.test.mjs' } satisfies TaskRequest;

export const BATCH = { worktree: true, tasks: [RENAME, EMAIL, WRAP] };
/** The user's answer to the question that the gift wrap task asks. */
export const ANSWER = '300 cents';

export const LEAD_GOAL = 'Get the shop ready for release';
const QUESTION = 'Does charge() take cents or dollars?';
const FIX = {
  goal: 'Fix the cart total',
  context: 'The mistake is in cart.mjs, not in the test.',
  verify: 'node cart.test.mjs',
  worktree: true,
} satisfies TaskRequest;
const STUCK = {
  goal: 'Draft the release notes',
  context: "This task's model stops answering, and only its keep-alives go on.",
  inactivity: '3s',
} satisfies TaskRequest;

const EMAIL_SOURCE = `import { dollars } from './money.mjs';

export const email = (cents) => 'Thank you for your order of ' + dollars(cents);
`;

type Call = NonNullable<Step['calls']>[number];

/** Decides one response of the model. The request has the real results of the agent's tool calls so far. */
type ScriptedResponse = (request: ModelRequest) => Step;

/** A resume continues its task's conversation, so its responses follow in the same list. */
const RESPONSES_BY_GOAL: Record<string, ScriptedResponse[]> = {
  [RENAME.goal]: [
    () => act('Two files have that name.', renameIn('money.mjs'), renameIn('receipt.mjs')),
    () => say('Did: renamed it in money.mjs and receipt.mjs.'),
  ],
  [EMAIL.goal]: [
    () => act('dollars() can format the total.', write('email.mjs', EMAIL_SOURCE)),
    () => say('Did: added email(), which thanks the customer and gives the total.'),
    () => act('dollars() has been renamed on the branch.', renameIn('email.mjs')),
    () => say('Did: added email(). It now uses formatPrice().'),
  ],
  [WRAP.goal]: [
    () => say('QUESTION: What should gift wrap cost?'),
    ({ lastPrompt }) => {
      const source = `export const wrap = (cents) => cents + ${find(/\d+(?= cents)/, lastPrompt)};\n`;
      return act('That settles the price.', write('wrap.mjs', source));
    },
    () => say('Did: added wrap(), which adds the fee.'),
  ],
  [LEAD_GOAL]: [
    () =>
      act(
        'Two jobs for subagents, and a question for another project.',
        { tool: 'delegate_task', args: { tasks: [FIX, STUCK] } },
        { tool: 'ask_agent', args: { address: 'payments/Main', message: QUESTION } },
      ),
    ({ results }) => say(combineOutcomes(results)),
  ],
  [FIX.goal]: [
    () => act('First I will see it fail.', { tool: 'terminal', args: { command: FIX.verify } }),
    () => act('The total ignores the quantity.', replace('cart.mjs', 'item.price', 'item.price * item.quantity')),
    () => say('Did: total() now counts the quantity.'),
  ],
  [STUCK.goal]: [() => ({ hang: 'ping' })],
  [QUESTION]: [
    () => act('The API will say.', { tool: 'read_file', args: { path: 'api.mjs' } }),
    ({ results }) => say(`api.mjs says: ${find(/The amount is [^.]+\./, results[0])}`),
  ],
};

/** Chooses the model's next step. The tools really run, so every file, check and commit is a real result. */
export function demoScript(request: ModelRequest): Step {
  const [, responses = []] = Object.entries(RESPONSES_BY_GOAL).find(([goal]) => request.prompt.includes(goal)) ?? [];
  const next = responses[request.turn];
  return next?.(request) ?? say('BLOCKED: the script of the demo does not cover this turn.');
}

/** Whether the stuck task timed out, and every other piece of work completed in the end. */
export function wentAsScripted({ results }: BatchOutcome): boolean {
  const unfinished = results.map((result) => result.latest ?? result).filter(({ status }) => status !== 'completed');
  return unfinished.map(({ exit_reason }) => exit_reason).join() === 'inactivity';
}

function say(text: string): Step {
  return { text: text.split(/(?<= )/), everyMs: 35 };
}

function act(thought: string, ...calls: Call[]): Step {
  return { ...say(thought), everyMs: 70, calls };
}

function write(path: string, content: string): Call {
  return { tool: 'write_file', args: { path, content } };
}

function replace(path: string, old_string: string, new_string: string): Call {
  return { tool: 'edit_file', args: { path, old_string, new_string, replace_all: true } };
}

function renameIn(path: string): Call {
  return replace(path, 'dollars', 'formatPrice');
}

function find(pattern: RegExp, text = ''): string {
  return pattern.exec(text)?.[0] ?? `(unexpected: ${text.slice(0, 200)})`;
}

function combineOutcomes(toolResults: string[]): string {
  const outcomes = toolResults.flatMap((text) => (JSON.parse(text) as Partial<BatchOutcome>).results ?? []);
  const topics = ['Cart', 'Release notes', 'Payments'];
  return outcomes
    .map(
      ({ status, summary }, index) =>
        `- ${topics[index]}: ${status === 'completed' ? summary.replace('Did: ', '') : `not done (${status}).`}`,
    )
    .join('\n');
}
