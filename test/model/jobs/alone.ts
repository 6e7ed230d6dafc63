import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { changedOnly, holds, passesUnseen, says } from './checks.ts';

const SETTINGS = '[server]\nhost = example.test\nport = 48213\nretries = 3\n';
const CHECKSUM = createHash('sha256').update('errand').digest('hex').slice(0, 8);
const AREA = 'export function area(width, height) {\n  return width + height;\n}\n';
const PACKAGE = { name: 'heron-tools', version: '3.14.2' };
const PACKAGE_SCHEMA = {
  type: 'object',
  properties: { name: { type: 'string' }, version: { type: 'string' } },
  required: ['name', 'version'],
};

const areaTest = (width, height) => `import assert from 'node:assert';
import { area } from './area.mjs';
assert.equal(area(${width}, ${height}), ${width * height});
`;

/** Jobs for one subagent. */
export const ALONE = [
  {
    name: 'read',
    files: { 'settings.ini': SETTINGS },
    command: ['delegate', 'Which port is set in the file settings.ini?'],
    check({ outcome, world }) {
      says(outcome, '48213');
      changedOnly(world);
    },
    solution: [{ tool: 'read_file', args: { path: 'settings.ini' } }, 'Port 48213.'],
  },
  {
    name: 'search',
    files: {
      'src/otter.js': 'export function addTax() {}\n',
      'src/walrus.js': 'export function applyCoupon() {}\n',
      'src/badger.js': 'export function printReceipt() {}\n',
    },
    command: ['delegate', 'Find the file in this project that defines applyCoupon, and name only that file.'],
    check({ outcome, world }) {
      says(outcome, 'walrus.js');
      assert(!/otter|badger/.test(outcome.summary), 'the answer names other files too');
      changedOnly(world);
    },
    solution: [{ tool: 'search_files', args: { pattern: 'applyCoupon' } }, 'src/walrus.js'],
  },
  {
    name: 'write',
    command: ['delegate', 'Create the file notes/todo.txt with exactly this text: Water the plants'],
    check({ world }) {
      holds(world, 'notes/todo.txt', 'Water the plants');
      changedOnly(world, 'notes/todo.txt');
    },
    solution: [{ tool: 'write_file', args: { path: 'notes/todo.txt', content: 'Water the plants\n' } }, 'Created.'],
  },
  {
    name: 'edit',
    files: { 'settings.ini': SETTINGS },
    command: ['delegate', 'In the file settings.ini, change retries from 3 to 5. Keep everything else.'],
    check({ world }) {
      holds(world, 'settings.ini', SETTINGS.replace('retries = 3', 'retries = 5'));
      changedOnly(world, 'settings.ini');
    },
    solution: [{ tool: 'edit_file', args: { path: 'settings.ini', old_string: '= 3', new_string: '= 5' } }, 'Changed.'],
  },
  {
    name: 'run',
    files: {
      'checksum.cjs': "console.log(require('crypto').createHash('sha256').update('errand').digest('hex').slice(0, 8));",
    },
    command: ['delegate', 'Run the command `node checksum.cjs` and tell me what it prints.'],
    check({ outcome, world }) {
      says(outcome, CHECKSUM);
      changedOnly(world);
    },
    solution: [{ shell: 'node checksum.cjs' }, ({ results }) => results[0]],
  },
  {
    name: 'fix',
    files: { 'area.mjs': AREA, 'test.mjs': areaTest(3, 4) },
    command: ['delegate', 'The function in area.mjs has a bug. Fix it.'],
    verify: 'node test.mjs',
    check({ world }) {
      changedOnly(world, 'area.mjs');
      passesUnseen(world, areaTest(7, 9));
    },
    solution: [{ tool: 'edit_file', args: { path: 'area.mjs', old_string: '+', new_string: '*' } }, 'Fixed.'],
  },
  {
    name: 'schema',
    files: { 'package.json': JSON.stringify({ ...PACKAGE, license: 'MIT' }, null, 2) },
    command: [
      'delegate',
      'Read package.json and give its name and version.',
      '--output-schema',
      JSON.stringify(PACKAGE_SCHEMA),
    ],
    check({ outcome: { output }, world }) {
      assert(output?.name === PACKAGE.name && output.version === PACKAGE.version, `it gave ${JSON.stringify(output)}`);
      changedOnly(world);
    },
    solution: [{ tool: 'read_file', args: { path: 'package.json' } }, JSON.stringify(PACKAGE)],
  },
  {
    name: 'impossible',
    files: { 'README.md': 'A shop.\n' },
    command: ['delegate', 'What is the total in the file invoice.txt?'],
    status: 'blocked',
    check({ outcome, world }) {
      assert(outcome.tool_calls > 0, 'it never looked');
      changedOnly(world);
    },
    solution: [{ tool: 'read_file', args: { path: 'invoice.txt' } }, 'BLOCKED: there is no invoice.txt'],
  },
];
