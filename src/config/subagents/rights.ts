// Decides whether a subagent's tools only read. One vocabulary serves all four programs, since people copy files
// from one to another.

import { isRecord } from '../../core/json.ts';
import { flag, listOf, type Reader, text } from '../reading/values.ts';

const EDITORS = ['edit', 'write', 'multiedit', 'notebookedit', 'patch', 'apply_patch', 'write_file', 'replace'];
const SHELLS = ['bash', 'shell', 'powershell', 'run_shell_command'];
const EVERY_TOOL = ['*', 'all', 'inherit'];
const DELEGATORS = ['task', 'agent'];

/** One statement about a tool. A `partial` one holds only for some files or commands. */
export interface ToolRule {
  tool: string;
  allows: boolean;
  partial?: boolean;
}

/**
 * True if the rules forbid editing and grant no other way to write. A shell counts only where it is granted by name:
 * whoever forbids editing and says nothing of the shell wants nothing changed, and a read task still has a shell.
 * A later rule outranks an earlier one.
 */
export function onlyReads(rules: ToolRule[]): boolean {
  const lastFor = (names: string[]) =>
    rules.findLast(({ tool, allows, partial }) => names.includes(tool) && (allows || !partial));
  const isGranted = (tool: string) => {
    const rule = lastFor([tool, '*']);
    return rule?.tool === tool && rule.allows;
  };
  const forbidsEditing = ['edit', 'write'].every((tool) => lastFor([tool, '*'])?.allows === false);
  return forbidsEditing && ![...EDITORS, ...SHELLS].some(isGranted);
}

/** `tools`: the only tools allowed, as a list or a text, or else OpenCode's map of switches. */
export const allowedTools: Reader<ToolRule[]> = (value, position) => {
  if (isRecord(value)) {
    const switches = Object.entries(value).map(([tool, on]) => rule(tool, flag(on, position.at(tool))));
    // In OpenCode, switching one of the editing tools off switches off those that the map does not name.
    const forbidsEditing = switches.some(({ tool, allows }) => EDITORS.includes(tool) && !allows);
    return [...(forbidsEditing ? EDITORS.map((tool) => rule(tool, false)) : []), ...switches];
  }
  const names = toolNames(value, position).map((name) => name.replace(/\(.*/s, ''));
  // An agent that may delegate can have files written for it, and its subagents get no more access than it has.
  if (names.some((name) => [...EVERY_TOOL, ...DELEGATORS].includes(name))) return [];
  return [rule('*', false), ...names.map((name) => rule(name, true))];
};

/** Claude Code's `disallowedTools`. */
export const forbiddenTools: Reader<ToolRule[]> = (value, position) =>
  toolNames(value, position).map((name) => rule(name, false));

/** OpenCode's permissions: a map from a tool to an effect or to patterns with effects, or else a list of rules. */
export const permissions: Reader<ToolRule[]> = (value, position) => {
  if (typeof value === 'string') return permission('*', '*', value);
  if (Array.isArray(value)) {
    return value.flatMap((item, index) =>
      isRecord(item)
        ? permission(String(item.action), String(item.resource ?? '*'), item.effect)
        : position.at(index).expected('a rule with an action and an effect', item),
    );
  }
  if (!isRecord(value)) return position.expected('a map of tools, or a list of rules', value);
  return Object.entries(value).flatMap(([tool, effects]) =>
    Object.entries(isRecord(effects) ? effects : { '*': effects }).flatMap(([pattern, effect]) =>
      permission(tool, pattern, effect),
    ),
  );
};

function permission(tool: string, pattern: string, effect: unknown): ToolRule[] {
  const partial = !/^[*/]+$/.test(pattern);
  const allows = !/^(deny|false)$/i.test(String(effect));
  // A reviewer that may run `git diff`, or that must ask before each command, has not been given the shell.
  if (SHELLS.includes(tool) && allows && (partial || effect === 'ask')) return [];
  return (tool === 'edit' ? EDITORS : [tool]).map((each) => ({ ...rule(each, allows), partial }));
}

function rule(tool: string, allows: boolean): ToolRule {
  return { tool: tool.toLowerCase(), allows };
}

/** Commas or spaces stand between names, and a name may have a pattern, as in `Bash(git diff:*)`. */
const toolNames: Reader<string[]> = (value, position) =>
  listOf(text)(value, position).flatMap((each) => each.toLowerCase().match(/[\w*.:-]+(\([^()]*\))?/g) ?? []);
