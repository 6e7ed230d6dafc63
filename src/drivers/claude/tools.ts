import type { ToolEffect } from '../../core/events.ts';
import { textAt } from '../shared/fields.ts';
import { ERRAND_SERVER } from '../shared/launch-settings.ts';

const FILE_WRITERS = ['Write', 'Edit', 'MultiEdit', 'NotebookEdit'];
const SHELLS = ['Bash', 'Monitor', 'PowerShell'];
/**
 * Tools that change nothing. `Agent` and `Task` are here because a subagent's own calls are each reported and approved.
 */
const HARMLESS = [
  ...['Read', 'Glob', 'Grep', 'LSP', 'WebFetch', 'WebSearch', 'ToolSearch', 'Skill'],
  ...['TodoWrite', 'TaskCreate', 'TaskUpdate', 'TaskGet', 'TaskList', 'TaskOutput', 'TaskStop'],
  ...['Agent', 'Task', 'ListAgents', 'ReportFindings', 'ExitPlanMode', 'ListMcpResourcesTool', 'ReadMcpResourceTool'],
];

export function effectOf(tool: string): ToolEffect {
  if (FILE_WRITERS.includes(tool)) return 'paths';
  return HARMLESS.includes(tool) || tool.startsWith(`mcp__${ERRAND_SERVER}__`) ? 'none' : 'any';
}

export function isShell(tool: string): boolean {
  return SHELLS.includes(tool);
}

export function pathsIn(input: unknown): string[] {
  return ['file_path', 'notebook_path', 'path'].map((name) => textAt(input, name)).filter(Boolean);
}

/** Names a call for a person: a command by its text, and any other call by its tool and what it acts on. */
export function describeCall(tool: string, input: unknown): string {
  return (
    (isShell(tool) && textAt(input, 'command')) || [tool, ...pathsIn(input), textAt(input, 'url')].join(' ').trim()
  );
}
