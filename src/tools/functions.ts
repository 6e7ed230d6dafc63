import type { Tool as SdkTool, ToolResultOutput } from '@ai-sdk/provider-utils';
import { ErrandError } from '../core/errors.ts';
import { isRecord, type JsonObject } from '../core/json.ts';
import type { Tool, ToolCall, ToolResult } from '../core/tool.ts';

type Checked = { value: unknown } | { problem: string };

/** Turns a library caller's AI SDK tools into tools of the builtin agent. */
export async function functionTools(sdkTools: Record<string, unknown>): Promise<Tool[]> {
  return Promise.all(Object.entries(sdkTools).map(([name, sdkTool]) => functionTool(name, sdkTool)));
}

async function functionTool(name: string, sdkTool: unknown): Promise<Tool> {
  const misuse = (problem: string) => new ErrandError('invalid_input', `The tool "${name}" ${problem}.`);
  if (!/^[\w-]{1,64}$/.test(name)) throw misuse('needs a name of at most 64 letters, digits, _ and -');
  if (!isExecutable(sdkTool)) throw misuse('has no execute function, so a subagent could not run it');
  if (sdkTool.needsApproval) throw misuse('needs approval, which nobody is there to give a subagent');
  const { inputSchema, check } = await schemaOf(sdkTool).catch((cause: Error) => {
    throw misuse(`needs a zod or JSON schema as its inputSchema (${cause.message})`);
  });

  return {
    name,
    description: sdkTool.description ?? '',
    inputSchema,
    effect: 'any',
    repeatable: false,
    async run(raw, call) {
      const checked = await check(raw ?? {});
      if ('problem' in checked) {
        throw new Error(`${checked.problem}\nThe arguments of ${name} must match ${JSON.stringify(inputSchema)}`);
      }
      const input = checked.value;
      const execute = async () => {
        const returned = await sdkTool.execute(input, { toolCallId: call.key, messages: [], abortSignal: call.signal });
        return isAsyncIterable(returned) ? lastOf(returned, call) : returned;
      };
      const output = await unlessAborted(execute, call.signal);
      if (!sdkTool.toModelOutput) return { text: textOf(output) };
      return resultOf(await sdkTool.toModelOutput({ toolCallId: call.key, input, output }));
    },
  };
}

function isExecutable(value: unknown): value is SdkTool & Required<Pick<SdkTool, 'execute'>> {
  return isRecord(value) && typeof value.execute === 'function';
}

async function schemaOf({ inputSchema: given }: SdkTool) {
  const { asSchema, jsonSchema } = await import('@ai-sdk/provider-utils');
  const isPlain = isRecord(given) && !('~standard' in given) && !('jsonSchema' in given);
  const schema = isPlain ? jsonSchema(given) : asSchema(given);
  const inputSchema = (await schema.jsonSchema) as JsonObject;

  async function check(input: unknown): Promise<Checked> {
    if (schema.validate) {
      const result = await schema.validate(input);
      return result.success ? { value: result.value } : { problem: result.error.message };
    }
    const { checkOutput } = await import('../config/output-schema.ts');
    return checkOutput(inputSchema, JSON.stringify(input));
  }
  return { inputSchema, check };
}

function isAsyncIterable(value: unknown): value is AsyncIterable<unknown> {
  return isRecord(value) && Symbol.asyncIterator in value;
}

/** Each value that a tool yields is a sign of life, and the last value is the tool's result. */
async function lastOf(values: AsyncIterable<unknown>, call: ToolCall): Promise<unknown> {
  let last: unknown;
  for await (last of values) {
    call.signal.throwIfAborted();
    call.output(`${textOf(last)}\n`);
  }
  return last;
}

/**
 * Rejects as soon as the signal aborts, so that a function that ignores the signal cannot keep a stopped task alive.
 */
function unlessAborted(work: () => Promise<unknown>, signal: AbortSignal): Promise<unknown> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const abort = () => reject(signal.reason);
    signal.addEventListener('abort', abort);
    work()
      .then(resolve, reject)
      .finally(() => signal.removeEventListener('abort', abort));
  });
}

function resultOf(output: ToolResultOutput): ToolResult {
  if (output.type === 'execution-denied') return { text: output.reason ?? 'The call was refused.', failed: true };
  if (output.type !== 'content') return { text: textOf(output.value), failed: output.type.startsWith('error') };
  return { text: output.value.map((part) => (part.type === 'text' ? part.text : `[${part.type}]`)).join('\n') };
}

function textOf(value: unknown): string {
  if (typeof value === 'string') return value;
  return JSON.stringify(value, (_, inner) => (typeof inner === 'bigint' ? String(inner) : inner)) ?? 'Done.';
}
