import type { ToolCallStatus, ToolKind } from '@agentclientprotocol/sdk';
import type { ToolEffect } from '../../core/events.ts';
import { isRecord, type Json } from '../../core/json.ts';
import type { Action } from '../shared/access-policy.ts';
import { at, enumAt, jsonAt, listAt, textAt, textsOf } from '../shared/fields.ts';
import { ERRAND_SERVER } from '../shared/launch-settings.ts';
import type { TurnReporter } from '../shared/turn-reporter.ts';
import type { Dialect } from './dialects/dialect.ts';

const WRITING_KINDS = new Set<ToolKind | ''>(['edit', 'delete', 'move']);
const HARMLESS_KINDS = new Set<ToolKind | ''>(['read', 'search', 'think', 'fetch', 'switch_mode']);
/** Matches the names of errand's own tools. Agents join a server's name to a tool's name in different ways. */
const ERRAND_TOOL = new RegExp(
  `^(mcp_+)?${ERRAND_SERVER}[_-]+(delegate_task|ask_agent|wait_task|read_task|list_agents|control_task)$`,
);

/** Everything known about one tool call so far. Each update from the agent brings only some of the fields. */
interface ToolCallState {
  id: string;
  name: string;
  kind: ToolKind | '';
  title: string;
  paths: Set<string>;
  output: string;
  started: boolean;
  askedPermission: boolean;
}

export type NamedCall = Pick<ToolCallState, 'id' | 'name' | 'title'>;

/** Follows the tool calls of one ACP turn, and reports their starts, output and ends. */
export class AcpToolCalls {
  readonly #reporter: TurnReporter;
  readonly #dialect: Dialect;
  readonly #onDeniedByRule: (call: NamedCall) => void;
  readonly #open = new Map<string, ToolCallState>();

  constructor(reporter: TurnReporter, dialect: Dialect, onDeniedByRule: (call: NamedCall) => void = () => {}) {
    this.#onDeniedByRule = onDeniedByRule;
    this.#reporter = reporter;
    this.#dialect = dialect;
  }

  get isAnyRunning(): boolean {
    return [...this.#open.values()].some((call) => !this.#endsSilently(call));
  }

  /**
   * Reads a `tool_call` or `tool_call_update`. Returns the tool's name if the call has just changed a file or run a
   * command without asking for permission.
   */
  update(reported: unknown): string | undefined {
    const fields = this.#complete(reported);
    const id = textAt(fields, 'toolCallId');
    const status = enumAt<ToolCallStatus>(fields, 'status');
    const isNew = !this.#open.has(id);
    const call = mergeUpdate(this.#open.get(id) ?? this.#newCall(fields), fields);
    this.#open.set(id, call);
    if (this.#dialect.announcesTools && status === 'pending') {
      this.#reporter.working("a tool's arguments");
      return undefined;
    }
    this.#start(call, fields);
    const output = outputOf(fields);
    if (endsCall(fields)) this.#end(call, output, status === 'failed');
    else if (!isNew) this.#progress(call, output);
    const mayChangeFiles = call.kind === 'execute' || WRITING_KINDS.has(call.kind);
    return status === 'completed' && mayChangeFiles && !call.askedPermission ? call.name : undefined;
  }

  /**
   * Describes the action that a request for permission is about. The request may name a call that no update reports.
   */
  actionOf(reported: unknown): Action {
    const fields = this.#complete(reported);
    const known = this.#open.get(textAt(fields, 'toolCallId'));
    if (known) known.askedPermission = true;
    const call = mergeUpdate({ ...(known ?? this.#newCall(fields)), paths: new Set(known?.paths) }, fields);
    const paths = [...call.paths];
    if (WRITING_KINDS.has(call.kind)) return { kind: 'write', paths };
    if (call.kind === 'execute') return { kind: 'command', command: textAt(fields, 'rawInput.command') || call.title };
    if (HARMLESS_KINDS.has(call.kind)) return { kind: 'read', paths };
    return { kind: 'tool', name: call.name, readOnly: ERRAND_TOOL.test(call.name) };
  }

  /** Names the call that a request for permission is about. */
  namedCallOf(reported: unknown): NamedCall {
    const fields = this.#complete(reported);
    const { id, name, title } = this.#open.get(textAt(fields, 'toolCallId')) ?? this.#newCall(fields);
    return { id, name, title: textAt(fields, 'title') || title };
  }

  /**
   * Ends the edits whose results the agent never reports. Call it when the model speaks again, which shows that they
   * are over.
   */
  endSilentEdits(): void {
    for (const call of this.#open.values()) if (this.#endsSilently(call)) this.#end(call, '', false);
  }

  #complete(fields: unknown): unknown {
    return isRecord(fields) ? { ...fields, ...this.#dialect.completeCall?.(fields) } : fields;
  }

  #endsSilently(call: ToolCallState): boolean {
    return this.#dialect.silentEdits === true && WRITING_KINDS.has(call.kind);
  }

  #newCall(fields: unknown): ToolCallState {
    const id = textAt(fields, 'toolCallId');
    const title = textAt(fields, 'title');
    const name = textAt(fields, 'name') || this.#dialect.toolName?.({ id, title }) || /^[\w.-]+/.exec(title)?.[0];
    return {
      id,
      name: name ?? 'tool',
      kind: '',
      title,
      paths: new Set(),
      output: '',
      started: false,
      askedPermission: false,
    };
  }

  #start(call: ToolCallState, fields: unknown): void {
    if (call.started) return;
    call.started = true;
    const input = isRecord(at(fields, 'rawInput')) ? jsonAt(fields, 'rawInput') : this.#inputOf(call, fields);
    this.#reporter.startTool({ id: call.id, name: call.name, input, effect: this.#effectOf(call) });
  }

  /** Stands in for arguments that the agent does not report. It has a `command` only if the whole command is known. */
  #inputOf({ kind, title }: ToolCallState, fields: unknown): Json {
    const shown = /^\$ (.+)/s.exec(outputOf(fields))?.[1];
    const command = kind === 'execute' && (this.#dialect.titleIsCommand ? title : shown);
    return command ? { title, command } : { title };
  }

  /** Each update holds the whole output so far. Only the new part is reported, because a repeat is no sign of life. */
  #progress(call: ToolCallState, output: string): void {
    if (!output) return;
    this.#reporter.toolOutput(call.id, output.startsWith(call.output) ? output.slice(call.output.length) : output);
    call.output = output;
  }

  #end(call: ToolCallState, output: string, failed: boolean): void {
    this.#open.delete(call.id);
    const refusal = failed && this.#dialect.ownRefusal?.(output);
    if (refusal) this.#reporter.emit({ type: 'denied', text: refusal });
    if (failed && this.#dialect.deniedByRule?.test(output)) this.#onDeniedByRule(call);
    const shown = output || call.output;
    const whole = (call.kind === 'execute' && this.#dialect.unwrapOutput?.(shown)) || shown;
    this.#reporter.endTool(call.id, { output: whole, failed, paths: [...call.paths] });
  }

  #effectOf(call: ToolCallState): ToolEffect {
    if (call.name === this.#dialect.subagentTool) return 'any';
    if (HARMLESS_KINDS.has(call.kind) || ERRAND_TOOL.test(call.name)) return 'none';
    return WRITING_KINDS.has(call.kind) && call.paths.size > 0 && !this.#endsSilently(call) ? 'paths' : 'any';
  }
}

export function endsCall(update: unknown): boolean {
  const status = enumAt<ToolCallStatus>(update, 'status');
  return status === 'completed' || status === 'failed';
}

function mergeUpdate(call: ToolCallState, fields: unknown): ToolCallState {
  // Keep the first specific kind, because a later update may only say `other`.
  if (!call.kind || call.kind === 'other') call.kind = enumAt<ToolKind>(fields, 'kind') || call.kind;
  call.title = textAt(fields, 'title') || call.title;
  for (const path of textsOf([...listAt(fields, 'locations'), ...listAt(fields, 'content')], 'path'))
    call.paths.add(path);
  return call;
}

function outputOf(fields: unknown): string {
  return listAt(fields, 'content')
    .map((part) => textAt(part, 'content.text') || textAt(part, 'newText'))
    .join('\n');
}
