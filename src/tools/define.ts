import type { Tool, ToolCall, ToolResult } from '../core/tool.ts';
import { type Arguments, type Parameters, readArguments } from './arguments.ts';

interface Definition<P extends Parameters, Equipment> extends Omit<Tool, 'inputSchema' | 'run'> {
  parameters: P;
  run(args: Arguments<P>, equipment: Equipment, call: ToolCall): Promise<ToolResult>;
}

/** Declares a tool once for all tasks. The result binds it to what one task's calls work with. */
export function defineTool<const P extends Parameters, Equipment>({
  parameters,
  run,
  ...tool
}: Definition<P, Equipment>): (equipment: Equipment) => Tool {
  const entries = Object.entries(parameters);
  const inputSchema = {
    type: 'object',
    properties: Object.fromEntries(entries.map(([name, { type, description }]) => [name, { type, description }])),
    required: entries.filter(([, { required }]) => required).map(([name]) => name),
  };
  return (equipment) => ({
    ...tool,
    inputSchema,
    run: async (input, call) => run(readArguments(tool.name, parameters, input), equipment, call),
  });
}
