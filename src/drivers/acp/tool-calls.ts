import type { ToolEffect } from '../../core/events.ts';
import { isRecord } from '../../core/json.ts';
import { at, jsonAt, listAt, textAt, textsOf } from '../shared/fields.ts';
import type { Action } from '../shared/policy.ts';
import type { Reply } from '../shared/reply.ts';
import { ERRAND_SERVER } from '../shared/servers.ts';
import type { Dialect } from './dialect.ts';

const WRITING_KINDS = ['edit', 'delete', 'move'];
const HARMLESS_KINDS = ['read', 'search', 'think', 'fetch', 'switch_mode'];
/** Agents join a server's name to its tool's in different ways. */
const ERRAND_TOOL = new RegExp(
  `^(mcp_+)?${ERRAND_SERVER}_+(delegate_task|ask_agent|wait_task|read_task|list_agents|control_task)$`,
);

/** All that is known of a call. Each update brings only some of its fields. */
interface Call {
  id: string;
  name: string;
  kind: string;
  title: string;
  paths: Set<string>;
  output: string;
  started: boolean;
  asked: boolean;
}

/** The tool calls of one turn. */
export class ToolCalls {
  readonly #reply: Reply;
  readonly #dialect: Dialect;
  readonly #open = new Map<string, Call>();

  constructor(reply: Reply, dialect: Dialect) {
    this.#reply = reply;
    this.#dialect = dialect;
  }

  get busy(): boolean {
    return [...this.#open.values()].some((call) => !this.#endsSilently(call));
  }

  /** Returns the call's name if it has just changed something, or run a command, without having asked. */
  update(fields: unknown): string | undefined {
    const id = textAt(fields, 'toolCallId');
    const status = textAt(fields, 'status');
    const isNew = !this.#open.has(id);
    const call = absorb(this.#open.get(id) ?? this.#begin(fields), fields);
    this.#open.set(id, call);
    if (this.#dialect.announcesTools && status === 'pending') {
      this.#reply.working("a tool's arguments");
      return undefined;
    }
    this.#start(call, fields);
    const output = outputOf(fields);
    if (status === 'completed' || status === 'failed') this.#end(call, output, status === 'failed');
    else if (!isNew) this.#progress(call, output);
    const changes = call.kind === 'execute' || WRITING_KINDS.includes(call.kind);
    return status === 'completed' && changes && !call.asked ? call.name : undefined;
  }

  /** What a request for permission is about. It may name a call of its own that is never reported. */
  actionOf(fields: unknown): Action {
    const known = this.#open.get(textAt(fields, 'toolCallId'));
    if (known) known.asked = true;
    const call = absorb({ ...(known ?? this.#begin(fields)), paths: new Set(known?.paths) }, fields);
    const paths = [...call.paths];
    if (WRITING_KINDS.includes(call.kind)) return { kind: 'write', paths };
    if (call.kind === 'execute') return { kind: 'command', command: call.title };
    if (HARMLESS_KINDS.includes(call.kind)) return { kind: 'read', paths };
    return { kind: 'tool', name: call.name, readOnly: ERRAND_TOOL.test(call.name) };
  }

  /** The model has gone on, so edits with no reported result are over. */
  endSilentOnes(): void {
    for (const call of this.#open.values()) if (this.#endsSilently(call)) this.#end(call, '', false);
  }

  #endsSilently(call: Call): boolean {
    return this.#dialect.silentEdits === true && WRITING_KINDS.includes(call.kind);
  }

  #begin(fields: unknown): Call {
    const [id, title] = [textAt(fields, 'toolCallId'), textAt(fields, 'title')];
    const name = textAt(fields, 'name') || this.#dialect.toolName?.({ id, title }) || /^[\w.-]+/.exec(title)?.[0];
    return { id, name: name ?? 'tool', kind: '', title, paths: new Set(), output: '', started: false, asked: false };
  }

  #start(call: Call, fields: unknown): void {
    if (call.started) return;
    call.started = true;
    const input = isRecord(at(fields, 'rawInput')) ? jsonAt(fields, 'rawInput') : { title: call.title };
    this.#reply.startTool({ id: call.id, name: call.name, input, effect: this.#effectOf(call) });
  }

  /** Each update holds the whole output so far, and one that repeats it is no progress. */
  #progress(call: Call, output: string): void {
    if (!output) return;
    this.#reply.toolOutput(call.id, output.startsWith(call.output) ? output.slice(call.output.length) : output);
    call.output = output;
  }

  #end(call: Call, output: string, failed: boolean): void {
    this.#open.delete(call.id);
    const refusal = failed && this.#dialect.ownRefusal?.(output);
    if (refusal) this.#reply.emit({ type: 'denied', text: refusal });
    this.#reply.endTool(call.id, { output: output || call.output, failed, paths: [...call.paths] });
  }

  #effectOf(call: Call): ToolEffect {
    if (HARMLESS_KINDS.includes(call.kind) || ERRAND_TOOL.test(call.name)) return 'none';
    return WRITING_KINDS.includes(call.kind) && call.paths.size > 0 && !this.#endsSilently(call) ? 'paths' : 'any';
  }
}

function absorb(call: Call, fields: unknown): Call {
  // A later `other` says less than the kind that came first.
  if (!call.kind || call.kind === 'other') call.kind = textAt(fields, 'kind') || call.kind;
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
