import assert from 'node:assert/strict';
import { join } from 'node:path';
import { changedOnly, register, says } from './checks.ts';

const repeatResult = ({ results }) => results[0];
const reading = (path) => [{ tool: 'read_file', args: { path } }, repeatResult];

/** The fact must have come up from a task below, and not only stand in the lead's answer. */
function reportedBy(children, kind, fact) {
  const found = children.some(
    (task) => task.kind === kind && task.status === 'completed' && task.summary.includes(fact),
  );
  assert(found, `no ${kind === 'ask' ? 'asked agent' : 'subagent'} reported ${fact}`);
}

/** Jobs for a lead and other agents. */
export const TOGETHER = [
  {
    name: 'delegate',
    files: { 'north.txt': 'The north gate code is 7351.\n', 'south.txt': 'The south gate code is 9024.\n' },
    command: [
      'run',
      'Delegate two tasks: one subagent reports the gate code in north.txt, and another the one in south.txt. ' +
        'Then give me both codes.',
    ],
    check({ outcome, children, world }) {
      assert(children.length >= 2, `it started ${children.length} of 2 subagents`);
      for (const code of ['7351', '9024']) reportedBy(children, 'delegate', code);
      says(outcome, '7351', '9024');
      changedOnly(world);
    },
    solution: {
      'Delegate two': [
        { tool: 'delegate_task', args: { tasks: [{ goal: 'Read north' }, { goal: 'Read south' }] } },
        repeatResult,
      ],
      'Read north': reading('north.txt'),
      'Read south': reading('south.txt'),
    },
  },
  {
    name: 'ask',
    files: { 'errand.yaml': 'name: Shop\n' },
    async prepare(world) {
      const files = { 'errand.yaml': 'name: Billing\n', 'terms.txt': 'Invoices are due after 47 days.\n' };
      const billing = world.repository(files, join(world.root, 'billing'));
      await register(world, world.cwd, billing);
    },
    command: ['run', 'Ask the agent Billing/Main after how many days invoices are due, according to its terms.txt.'],
    check({ outcome, children, world }) {
      reportedBy(children, 'ask', '47 days');
      says(outcome, '47 days');
      changedOnly(world);
      const edited = children.flatMap((child) => child.files_modified);
      assert(edited.length === 0, `the asked agent changed ${edited.join(', ')}`);
    },
    solution: {
      'Ask the agent': [{ tool: 'ask_agent', args: { address: 'Billing/Main', message: 'When due?' } }, repeatResult],
      'When due?': reading('terms.txt'),
    },
  },
];
