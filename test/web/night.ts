// A night's batch in a small shop, with every kind of ending. The tests and the README's picture share it.

import { setIdentity } from '../http/serve.ts';
import { write } from '../support/steps.ts';

const CART = `export function total(items) {
  let sum = 0;
  for (const item of items) {
    sum += item.price;
  }
  return sum;
}
`;
const FIXED_CART = CART.replace('item.price', 'item.price * item.quantity');
const CART_TEST = `import assert from 'node:assert';
import { total } from './cart.mjs';

assert.equal(total([{ price: 250, quantity: 2 }, { price: 100, quantity: 1 }]), 600);
console.log('1 test passed');
`;
const FILES = {
  'cart.mjs': CART,
  'cart.test.mjs': CART_TEST,
  'tax.test.mjs': 'process.exit(1);\n',
  'returns.md': 'Returns are free for 14 days.\n',
  'errand.yaml': 'name: shop\n',
};
const REPORT = `**Did:** \`total()\` now multiplies each price by its quantity.

**Found:** the test was right. Two at 250 and one at 100 gave 350 instead of 600.`;

export const TASKS = {
  cart: { goal: 'Fix the failing cart test', verify: 'node cart.test.mjs' },
  days: { goal: 'Extend returns to 30 days' },
  postage: { goal: 'Say who pays the postage of a return' },
  currency: { goal: 'Add a second currency' },
  orders: { goal: 'Migrate the order history', max_tokens: 1500 },
  tax: { goal: 'Make the tax test pass', verify: 'node tax.*.mjs' },
};

const usage = { input: 900, output: 100 };

export const NIGHT_SCRIPT = {
  [TASKS.cart.goal]: [write('cart.mjs', FIXED_CART), REPORT],
  [TASKS.days.goal]: [write('returns.md', 'Returns are free for 30 days.\n'), 'Did: extended them.'],
  [TASKS.postage.goal]: [
    write('returns.md', 'Returns are free for 14 days, and we pay the postage.\n'),
    'Did: said that we pay.',
    write('returns.md', 'Returns are free for 30 days, and we pay the postage.\n'),
    'Did: kept both changes.',
  ],
  [TASKS.currency.goal]: [
    'Prices are in euros today.\n\nQUESTION: Should the second currency be USD or GBP?',
    ({ lastPrompt }) => write('currency.txt', `${/USD|GBP/.exec(lastPrompt)}\n`),
    'Did: added it.',
  ],
  [TASKS.orders.goal]: ({ turn }) =>
    turn < 2
      ? { ...write(`orders/${turn}.sql`, 'SELECT 1;\n'), usage }
      : { text: 'Did: migrated it.', usage: { input: 1600, output: 100 } },
  [TASKS.tax.goal]: [write('tax.test.mjs', 'process.exit(0);\n'), 'Did: made it pass.'],
};

export function buildShop(world) {
  setIdentity(world);
  world.repository(FILES);
  return world.errand(['project', 'add', '.']);
}

/** Runs the tasks to their ends, one at a time so that they end in order, and returns their batch's id. */
export async function runNight(ui) {
  const tasks = Object.values(TASKS);
  const { batch_id } = (await ui.post('/tasks', { tasks, worktree: true, concurrency: 1 })).body;
  await ui.outcome(batch_id);
  return batch_id;
}
