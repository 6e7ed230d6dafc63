import type { DriverContext } from '../../../../core/driver.ts';
import { isRecord } from '../../../../core/json.ts';
import { mayDelegate } from '../../../../core/task.ts';
import { at } from '../../../shared/fields.ts';
import { type Rule, SHELL } from './rules.ts';
import type { GeminiSettings } from './settings.ts';

const EDITS = { toolName: ['write_file', 'replace'] };
const MCP_TOOLS = { toolName: '*', mcpName: '*' };

/**
 * Writes the task's access as a Gemini CLI policy. Its rules may outrank the user's, so none of them allows a call that
 * a rule of the user's restricts. They make Gemini CLI ask, and errand answers by the user's rules as well.
 */
export async function policyOf(context: DriverContext, settings: GeminiSettings, usersRules: Rule[]): Promise<string> {
  const { spec, processes } = context;
  // Plan mode waits for a person.
  const disabledTools = ['enter_plan_mode', 'ask_user', ...(mayDelegate(spec) ? [] : ['invoke_agent'])];
  const rules = [rule({ toolName: disabledTools }, 'deny', 999)];
  // This priority is above the tools that the user's settings allow, and below those that they exclude.
  if (spec.settings.access === 'write') rules.push(rule(EDITS, 'ask_user', 350));
  if (spec.settings.access === 'read') {
    rules.push(
      ...usersRules.flatMap(repeatForMcpTools),
      allowIfReadOnly(MCP_TOOLS, 998),
      // Gemini CLI never asks about the tools of a server that has `trust`, so the rest of those are hidden.
      ...trustedServers(settings).map((mcpName) => rule({ toolName: '*', mcpName }, 'deny', 997)),
      ...[EDITS, MCP_TOOLS].map((match) => rule(match, 'ask_user', 996)),
    );
    if (!(await processes.canConfine())) rules.push(rule({ toolName: SHELL }, 'ask_user', 996));
  }
  return rules.join('\n');
}

/** Repeats a rule of the user's above errand's rule that allows read-only MCP tools. Of equal rules, the first wins. */
function repeatForMcpTools({ tool, server, pattern, decision }: Rule): string[] {
  const fullName = server && server !== '*' ? `mcp_${server}_${tool}` : tool;
  if (fullName !== '*' && !fullName.startsWith('mcp_')) return [];
  const match = { ...(fullName === '*' ? MCP_TOOLS : { toolName: fullName }), argsPattern: pattern };
  if (decision === 'allow') return [allowIfReadOnly(match, 999)];
  // Gemini CLI first checks a call under a changed name for its server, so it would not ask. It can hide the tools.
  const isForOneServer = /^mcp_.+_\*$/.test(fullName);
  return [isForOneServer ? rule({ toolName: fullName }, 'deny', 999) : rule(match, 'ask_user', 999)];
}

function trustedServers({ layers }: GeminiSettings): string[] {
  return layers
    .map(({ value }) => at(value, 'mcpServers'))
    .flatMap((servers) => Object.entries(isRecord(servers) ? servers : {}))
    .flatMap(([name, server]) => (at(server, 'trust') ? [name] : []));
}

function allowIfReadOnly(match: object, priority: number): string {
  return `${rule(match, 'allow', priority)}toolAnnotations = { readOnlyHint = true }\n`;
}

/** JSON's texts, numbers and lists are also valid TOML. */
function rule(match: object, decision: string, priority: number): string {
  const fields = Object.entries({ ...match, decision, priority }).filter(([, value]) => value !== undefined);
  return `[[rule]]\n${fields.map(([key, value]) => `${key} = ${JSON.stringify(value)}\n`).join('')}`;
}
