// Tells the approvals that the user's own settings ask for from those that Claude Code asks for by default.

import type { PersonsApproval } from '../shared/access-policy.ts';
import { at, textAt } from '../shared/fields.ts';
import { wholeCall } from '../shared/whole-call.ts';
import { simpleCommands } from './simple-commands.ts';
import { describeCall, isShell } from './tools.ts';

/** The values of `decision_reason_type` and `decision_reason_code` that stand for a setting of the user's. */
const ASKERS = new Map([
  ['rule', 'an "ask" rule'],
  ['hook', 'a hook'],
  ['outside_reads_blocked', 'blockReadsOutsideWorkingDirectories'],
  ['org_ask_ceiling', "the organisation's limit on this tool"],
]);
const SHELL_RULE = /^(?:Bash|PowerShell)\((.+)\)$/s;

/** `request` is a `can_use_tool` request. Resolves to `undefined` if the task's access may answer it. */
export async function approvalNeeded(
  request: unknown,
  askRules: () => Promise<string[]>,
): Promise<Omit<PersonsApproval, 'id'> | undefined> {
  const tool = textAt(request, 'tool_name');
  const input = at(request, 'input');
  const command = isShell(tool) ? textAt(input, 'command') : '';
  // Claude Code does not say when a rule matched one part of a compound command, so errand matches the parts too.
  const rule = ruleNamedIn(request) ?? (command ? ruleMatching(command, await askRules()) : undefined);
  const askedBy = rule
    ? `the rule ${rule}`
    : (ASKERS.get(textAt(request, 'decision_reason_code')) ?? ASKERS.get(textAt(request, 'decision_reason_type')));
  return askedBy
    ? { summary: describeCall(tool, input), call: wholeCall(tool, input, command !== ''), askedBy }
    : undefined;
}

function ruleNamedIn(request: unknown): string | undefined {
  const tool = textAt(request, 'matched_ask_rule.tool_name');
  const content = textAt(request, 'matched_ask_rule.rule_content');
  return content ? `${tool}(${content})` : tool || undefined;
}

function ruleMatching(command: string, rules: string[]): string | undefined {
  if (rules.length === 0) return undefined;
  const parts = [command.trim(), ...simpleCommands(command)];
  return rules.find((rule) => {
    const pattern = rule === 'Bash' ? '*' : SHELL_RULE.exec(rule)?.[1]?.replace(/\\([()])/g, '$1');
    return pattern !== undefined && parts.some((part) => matches(pattern, part));
  });
}

/** `*` stands for any text. A last ` *` or `:*` also matches the command with no arguments. */
function matches(pattern: string, command: string): boolean {
  const bare = pattern.replace(/[: ]\*$/, '');
  return matchesWildcards(bare, command) || (bare !== pattern && matchesWildcards(`${bare} *`, command));
}

/** This uses no regular expression, which a rule with many wildcards could make very slow. */
function matchesWildcards(pattern: string, text: string): boolean {
  const [first = '', ...middle] = pattern.split('*');
  const last = middle.pop();
  if (last === undefined) return text === first;
  let position = text.startsWith(first) ? first.length : -1;
  for (const piece of middle) {
    const found = position < 0 ? -1 : text.indexOf(piece, position);
    position = found < 0 ? -1 : found + piece.length;
  }
  return position >= 0 && text.slice(position).endsWith(last);
}
