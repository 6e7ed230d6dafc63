import { parseArgs } from 'node:util';
import type { JsonObject } from '../../core/json.ts';
import type { DelegationToolContext, NextCall } from './context.ts';
import { ACTIONS } from './definitions.ts';

// The broker names what to do next as a command for a person. An agent gets the tool call that does the same.

type Format = Pick<DelegationToolContext, 'callFor'>;

/** One word of a command that errand itself wrote. Quoted parts may hold spaces. */
const WORD = /(?:'[^']*'|"[^"]*"|\\.|[^\s'"\\])+/gs;
const QUOTING = /'([^']*)'|"([^"]*)"|\\(.)/gs;

const NUMBER_FLAGS = ['max-iterations', 'max-tokens', 'max-cost-usd'];
const FLAGS = Object.fromEntries([
  ...['resolve', 'dismiss'].map((name) => [name, { type: 'boolean' }] as const),
  ...['agent', 'branch', 'onto', 'verify', 'ceiling', ...NUMBER_FLAGS].map(
    (name) => [name, { type: 'string' }] as const,
  ),
]);

/**
 * The fields that tell an agent what to do about one result: `next`, and `after_that` if it takes two steps. What no
 * tool does, such as `git apply`, stays a command.
 */
export function nextFields(command: string | undefined, format: Format): JsonObject {
  if (command === undefined) return {};
  const words: string[] = command.match(WORD) ?? [];
  const end = words.includes('&&') ? words.indexOf('&&') : words.length;
  const [next, after_that] = [words.slice(0, end), words.slice(end + 1)].map((step) =>
    step[0] === 'errand' ? callOf(step, format) : step.join(' ') || undefined,
  );
  return { next, after_that };
}

/** Undefined if the caller has no tool for it. */
function callOf(words: string[], { callFor }: Format): NextCall | undefined {
  const args = words.slice(1).map((word) => word.replace(QUOTING, '$1$2$3'));
  const { values, positionals } = parseArgs({ args, options: FLAGS, strict: false });
  const { dismiss, ...flags } = values;
  const [name, ...rest] = positionals;
  const action = ACTIONS.find((each) => each === (dismiss ? 'dismiss' : name));
  const fields = Object.entries(flags).map(([flag, value]) => [
    flag.replaceAll('-', '_'),
    NUMBER_FLAGS.includes(flag) ? Number(value) : value,
  ]);
  const target = action === 'land' || action === 'dismiss' ? { ids: rest } : { id: rest[0], message: rest[1] };
  return action && callFor(action, { ...target, ...Object.fromEntries(fields) });
}
