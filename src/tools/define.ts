import { isRecord } from '../core/json.ts';
import type { Tool, ToolCall, ToolResult } from '../core/tool.ts';

interface ToolDefinition<P extends ToolParameters, Dependencies> extends Omit<Tool, 'inputSchema' | 'run'> {
  parameters: P;
  run(args: ToolArguments<P>, dependencies: Dependencies, call: ToolCall): Promise<ToolResult>;
}

/** Declares a tool once for all tasks. The returned function makes the tool for one task, from what its calls need. */
export function defineTool<const P extends ToolParameters, Dependencies>({
  parameters,
  run,
  ...tool
}: ToolDefinition<P, Dependencies>): (dependencies: Dependencies) => Tool {
  const entries = listed(parameters);
  const inputSchema = {
    type: 'object',
    properties: Object.fromEntries(entries.map(([name, { type, description }]) => [name, { type, description }])),
    required: entries.filter(([, { required }]) => required).map(([name]) => name),
  };
  return (dependencies) => ({
    ...tool,
    inputSchema,
    run: async (input, call) => run(readArguments(tool.name, parameters, input), dependencies, call),
  });
}

interface ParameterTypes {
  string: string;
  number: number;
  boolean: boolean;
}

interface Parameter {
  type: keyof ParameterTypes;
  description: string;
  required?: true;
  /** It works, but the schema leaves it out, because a small model fills in every argument that it is shown. */
  unlisted?: true;
  /** The empty string counts as a value of this parameter. Otherwise it counts as leaving the parameter out. */
  mayBeEmpty?: true;
  /** The names that other agents' tools have for this parameter, which models send out of habit. */
  aliases?: string[];
}

type ToolParameters = Record<string, Parameter>;

type ToolArguments<P extends ToolParameters> = {
  [Name in keyof P]: ParameterTypes[P[Name]['type']] | (P[Name] extends { required: true } ? never : undefined);
};

/** Reads a model's arguments leniently. If an argument cannot be understood, the error shows the right shape. */
function readArguments<P extends ToolParameters>(tool: string, parameters: P, input: unknown): ToolArguments<P> {
  const given = new Map(Object.entries(isRecord(input) ? input : {}).map(([key, value]) => [normalizeKey(key), value]));
  const entries = Object.entries(parameters).map(([name, parameter]) => {
    const raw = [name, ...(parameter.aliases ?? [])]
      .map((key) => given.get(normalizeKey(key)))
      .find((value) => value != null && (value !== '' || parameter.mayBeEmpty));
    const value = raw === undefined ? undefined : COERCE[parameter.type](raw);
    const isOmittedOption = raw === undefined && !parameter.required;
    if (value !== undefined || isOmittedOption) return [name, value];
    const problem = raw === undefined ? 'is missing' : `must be a ${parameter.type}`;
    throw new Error(`"${name}" ${problem}. Call ${tool} with ${shapeOf(parameters)}`);
  });
  return Object.fromEntries(entries);
}

const COERCE: { [Type in keyof ParameterTypes]: (value: unknown) => ParameterTypes[Type] | undefined } = {
  string: (value) => (typeof value === 'object' ? undefined : String(value)),
  number(value) {
    const number = typeof value === 'string' ? Number(value) : value;
    return typeof number === 'number' && Number.isFinite(number) ? number : undefined;
  },
  boolean(value) {
    if (/^(true|yes|1)$/i.test(String(value))) return true;
    return /^(false|no|0)$/i.test(String(value)) ? false : undefined;
  },
};

/** Makes `filePath`, `file-path` and `file_path` the same key. */
function normalizeKey(key: string): string {
  return key.replace(/[_-]/g, '').toLowerCase();
}

function shapeOf(parameters: ToolParameters): string {
  const fields = listed(parameters).map(
    ([name, { type, required }]) => `"${name}": <${required ? '' : 'optional '}${type}>`,
  );
  return `{${fields.join(', ')}}`;
}

function listed(parameters: ToolParameters): [string, Parameter][] {
  return Object.entries(parameters).filter(([, { unlisted }]) => !unlisted);
}
