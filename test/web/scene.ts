import { join } from 'node:path';
import { PROJECTS } from '../../src/demo/projects.ts';

const CHECK = 'node cart.test.mjs';
const FIX = { path: 'cart.mjs', old_string: 'item.price', new_string: 'item.price * item.quantity' };
const REPORT = `**Did:** \`total()\` now multiplies each price by its quantity.

**Found:** the test was right. A cart of two at 250 and one at 100 gave 350 instead of 600.

**Issues:**
- Discounts have no test, so I left them alone.`;

const AGENTS = {
  shop: { Main: 'Owns the cart and the checkout', reviewer: 'Reviews changes, read-only' },
  payments: { Main: 'Owns the payment API' },
  ledger: { Main: 'Keeps the books' },
  handbook: { Main: 'Answers from the handbook' },
};

const say = (text, everyMs = 120, input = 9000) => ({
  text: text.split(/(?<= )/),
  everyMs,
  usage: { input, output: 20 * text.length },
});
const call = (text, tool, args) => ({ ...say(text), tool, args });
const shell = (text, command) => ({ ...say(text), shell: command });

/** Makes an agent run commands for as long as the scene lasts, each of which takes a few seconds. */
const steadily =
  (script, pauseSeconds) =>
  ({ turn }) =>
    shell('That part holds up, so on to the next one in the list.', `./${script} ${turn + 1} ${pauseSeconds}`);

/** The model's script for a scene with many kinds of tasks. Everything else in the scene is real. */
export function sceneScript(windowSeconds) {
  const inactivity = windowSeconds;
  const tasks = [
    { goal: 'Fix the failing cart test', context: `Run it with: ${CHECK}`, verify: CHECK, worktree: true },
    { goal: 'Migrate the order history to the new schema' },
    { goal: 'Draft the release notes', inactivity },
    { goal: 'Check the refund flow against the payment API' },
  ];
  const ask = (address, message) => call('That is for another project to say.', 'ask_agent', { address, message });
  return {
    'Get the shop ready': [call('These can run side by side.', 'delegate_task', { tasks }), 'It is ready.'],
    'Fix the failing cart': [
      shell('First I will see it fail.', CHECK),
      call('It gives 350 instead of 600, so the mistake is in the sum.', 'read_file', { path: 'cart.mjs' }),
      call('The total ignores the quantity.', 'edit_file', FIX),
      shell('Now it should pass.', CHECK),
      say(REPORT),
    ],
    'Migrate the order': steadily('migrate.sh', 3),
    'Draft the release': [
      shell('I will start from the log, and then group the changes by area.', 'git log --oneline'),
      call('And what the docs promise.', 'read_file', { path: 'docs/returns.md' }),
      { hang: 'ping' },
    ],
    'Check the refund': [
      call('The policy comes first.', 'read_file', { path: 'docs/returns.md' }),
      ask('payments/Main', 'Can a charge be refunded in part?'),
      'It can.',
    ],
    'refunded in part': steadily('trace.sh', 5),
    'Reconcile the': [{ ...say('The two ledgers agree so far, line for line. '.repeat(400), 250) }],
    'Index the': [shell('A full rebuild is needed.', 'ls'), { hang: 'ping' }],
    'Which holidays': [say('The handbook has two lists.\n\nQUESTION: Which office do you mean, Lisbon or Oslo?')],
  };
}

/** Registers the scene's projects in a world whose model follows `sceneScript`. */
export async function buildScene(world) {
  world.env.ERRAND_PRICES = JSON.stringify({ scripted: { input: 3, output: 15 } });
  const folders = Object.entries(AGENTS).map(([name, descriptions]) => {
    const agents = Object.entries(descriptions).map(([agent, description]) => [agent, { description }]);
    const settings = JSON.stringify({ name, agents: Object.fromEntries(agents) });
    const folder = join(world.root, name);
    for (const script of ['migrate.sh', 'trace.sh']) world.write(join(folder, script), 'sleep $2; echo ok\n', 0o755);
    return world.repository({ ...PROJECTS[name], 'errand.yaml': settings }, folder);
  });
  await world.errand(['project', 'add', ...folders]);
}

/** Starts the work. The stuck task is silent for half of its window after about half of `windowSeconds`. */
export async function playScene(world, ui, windowSeconds) {
  const cwd = (name) => join(world.root, name);
  await ui.start({ address: 'handbook/Main', message: 'Which holidays fall in the release week?' }, '/asks');
  const books = [
    { name: 'march', goal: 'Reconcile the March statements' },
    { goal: 'Index the invoices for search', inactivity: 2 * windowSeconds },
    { goal: 'Close the quarter', after: 'march' },
  ];
  await ui.start({ tasks: books, cwd: cwd('ledger') });
  return ui.start({ goal: 'Get the shop ready for release', cwd: cwd('shop'), concurrency: 4, max_depth: 2 }, '/runs');
}
