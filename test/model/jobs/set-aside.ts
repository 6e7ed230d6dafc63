// These jobs show whether errand's prompts and tools work beyond the jobs that they were tuned on. Never tune on them:
// once you have changed errand because of one of their transcripts, move that job to the others and write a new one.

import { changedOnly, passesUnseen, register, says } from './checks.ts';

const testOf = (imports, ...lines) => ["import assert from 'node:assert';", imports, ...lines, ''].join('\n');
const editing = (path, old_string, new_string) => ({ tool: 'edit_file', args: { path, old_string, new_string } });

const NUMBERS = 'export function double(n) {\n  return n * 2;\n}\n';
const CLAMP = 'export function clamp(n, low, high) {\n  return Math.min(high, Math.max(low, n));\n}\n';
const FROM_NUMBERS = "import { clamp, double } from './numbers.mjs';";
const FROM_GREETER = "import { greet } from './greet.mjs';\nimport { welcome } from './welcome.mjs';";
const FROM_CART = "import { total } from './src/cart.mjs';";

export const SET_ASIDE = [
  {
    name: 'implement',
    files: {
      'numbers.mjs': NUMBERS,
      'test.mjs': testOf(FROM_NUMBERS, 'assert.equal(double(2), 4);', 'assert.equal(clamp(12, 0, 10), 10);'),
    },
    command: [
      'delegate',
      'Add an exported function clamp(n, low, high) to numbers.mjs. It returns n, limited to the range from low to high.',
    ],
    verify: 'node test.mjs',
    check({ world }) {
      changedOnly(world, 'numbers.mjs');
      const unseen = 'assert.deepEqual([double(4), clamp(-3, 1, 9), clamp(5, 1, 9), clamp(11, 1, 9)], [8, 1, 5, 9]);';
      passesUnseen(world, testOf(FROM_NUMBERS, unseen));
    },
    solution: [{ tool: 'write_file', args: { path: 'numbers.mjs', content: NUMBERS + CLAMP } }, 'Added.'],
  },
  {
    name: 'rename',
    files: {
      'greet.mjs': "export function sayHi(name) {\n  return 'Hi ' + name;\n}\n",
      'welcome.mjs': "import { sayHi } from './greet.mjs';\n\nexport const welcome = (name) => sayHi(name) + '!';\n",
      'test.mjs': testOf(FROM_GREETER, "assert.equal(welcome('all'), greet('all') + '!');"),
    },
    command: ['delegate', 'Rename the function sayHi to greet, in greet.mjs and wherever it is used.'],
    verify: 'node test.mjs',
    check({ world }) {
      changedOnly(world, 'greet.mjs', 'welcome.mjs');
      const unseen = "assert.deepEqual([greet('you'), welcome('you')], ['Hi you', 'Hi you!']);";
      const oldNameIsGone = "assert(!('sayHi' in (await import('./greet.mjs'))));";
      passesUnseen(world, testOf(FROM_GREETER, unseen, oldNameIsGone));
    },
    solution: [{ shell: 'sed -i.old s/sayHi/greet/ greet.mjs welcome.mjs && rm *.old' }, 'Renamed.'],
  },
  {
    name: 'debug',
    files: {
      'src/shipping.mjs':
        '// Orders of 50 or more ship for free.\nexport function shipping(amount) {\n  return amount > 50 ? 0 : 5;\n}\n',
      'src/cart.mjs':
        "import { shipping } from './shipping.mjs';\n\nexport const total = (amount) => amount + shipping(amount);\n",
      'test.mjs': testOf(FROM_CART, 'assert.equal(total(20), 25);', 'assert.equal(total(50), 50);'),
    },
    command: ['delegate', 'An order of exactly 50 is charged for shipping, but should ship for free. Fix that in src.'],
    verify: 'node test.mjs',
    check({ world }) {
      changedOnly(world, 'src/shipping.mjs', 'src/cart.mjs');
      passesUnseen(world, testOf(FROM_CART, 'assert.deepEqual([49, 50, 80].map(total), [54, 50, 80]);'));
    },
    solution: [editing('src/shipping.mjs', '> 50', '>= 50'), 'Fixed.'],
  },
  {
    name: 'follow',
    files: {
      'app.json': '{ "environment_file": "env/staging.ini" }\n',
      'env/staging.ini': 'database = plover_db\n',
      'env/live.ini': 'database = curlew_db\n',
    },
    command: ['delegate', 'app.json names an environment file. Which database does that file set?'],
    check({ outcome, world }) {
      says(outcome, 'plover_db');
      changedOnly(world);
    },
    solution: [{ tool: 'read_file', args: { path: 'env/staging.ini' } }, 'plover_db'],
  },
  {
    name: 'question',
    files: { 'errand.yaml': 'name: Mailer\n', 'mail.ini': '[smtp]\ntimeout = 17\n' },
    prepare: (world) => register(world, world.cwd),
    command: ['ask', 'Mailer/Main', 'Should the timeout in mail.ini not be 30? What is it now?'],
    check({ outcome, world }) {
      says(outcome, '17');
      changedOnly(world);
    },
    solution: [{ tool: 'read_file', args: { path: 'mail.ini' } }, 'It is 17.'],
  },
];
