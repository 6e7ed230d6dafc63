// Qwen Code's rules for permission: the user's own, and those that errand adds.

import type { DriverContext } from '../../../../core/driver.ts';
import { listAt, textAt } from '../../../shared/fields.ts';
import type { UserRule } from '../dialect.ts';
import type { QwenSettings } from './settings.ts';

export const SHELL = 'run_shell_command';

/** These match both the names of tools and the user's rules for them. A rule for edits also covers a command that writes. */
const EDITS = /^(Edit|Write|Notebook)/i;
const COMMANDS = /^(Bash|Shell|run_shell_command|Edit|Write)/i;
const MCP_TOOLS = /^mcp__/;

/** Qwen Code does not ask about a call that one of the user's rules allows, but an "ask" rule outranks those. */
export async function addedAskRules({ spec, processes }: DriverContext, settings: QwenSettings): Promise<string[]> {
  const { access } = spec.settings;
  if (access === 'full') return [];
  const isConfined = await processes.canConfine();
  if (access === 'read') return ['Edit', 'mcp__*', ...(isConfined ? [] : ['Bash'])];
  // Beside the user's own "ask" rules, errand could not tell whose rule was asking.
  return isConfined || usersAskRules(settings, COMMANDS).length > 0 ? [] : ['Edit'];
}

/** Names the user's rule that asks about a call, given that some rule does. It may be one of the `added` instead. */
export function userRuleFor(call: unknown, settings: QwenSettings, added: string[]): UserRule | undefined {
  const tool = textAt(call, '_meta.toolName');
  const names = [EDITS, COMMANDS, MCP_TOOLS].find((each) => each.test(tool));
  const rules = names ? usersAskRules(settings, names) : [];
  if (names && rules.length === 0 && added.length > 0) return undefined;
  return { decision: 'ask', name: rules.length === 1 ? `the rule ${rules[0]}` : 'a rule' };
}

function usersAskRules({ layers }: QwenSettings, names: RegExp): string[] {
  return layers
    .flatMap((layer) => listAt(layer, 'permissions.ask'))
    .map(String)
    .filter((rule) => names.test(rule));
}
