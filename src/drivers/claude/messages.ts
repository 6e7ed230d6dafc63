import { oneLine } from '../../core/text.ts';
import { at, jsonAt, listAt, textAt, textsOf } from '../shared/fields.ts';
import type { TurnReporter } from '../shared/turn-reporter.ts';
import { describeCall, effectOf, pathsIn } from './tools.ts';
import type { ClaudeUsageTracker } from './usage.ts';

/** Reads the model's messages and the tools' results. A message normally arrives twice: as a stream, and then whole. */
export class ClaudeMessageReader {
  /** While this is set, the model is replying to a question of errand's, and its messages are not the answer. */
  isAside = false;
  /** The text of the agent's latest message. */
  lastText = '';
  /** Claude Code's name for the provider's error, if the agent's latest request ended in one. */
  lastError = '';
  readonly #reporter: TurnReporter;
  readonly #usage: ClaudeUsageTracker;
  readonly #openCalls = new Map<string, { description: string; paths: string[] }>();
  /** The ids of the calls whose refusal is in the outcome already. */
  readonly #refused: Set<string>;
  /** The id of the call that began each of Claude Code's tasks. */
  readonly #callOfTask = new Map<string, string>();
  /**
   * The ids of tool calls that continue in the background. They are kept open, so that the watchdog sees a running
   * tool.
   */
  readonly #backgrounded = new Set<string>();
  #streamedId = '';

  constructor(reporter: TurnReporter, usage: ClaudeUsageTracker, refused: Set<string>) {
    this.#refused = refused;
    this.#reporter = reporter;
    this.#usage = usage;
  }

  /** A `ping` is ignored on purpose: Claude Code sends it while the provider is stuck. */
  onStream(message: unknown): void {
    const event = at(message, 'event');
    const type = textAt(event, 'type');
    if (isFromSubagent(message)) {
      if (type === 'content_block_delta') this.#reporter.working("a subagent's output");
    } else if (type === 'message_start') {
      this.#reporter.voidMessage();
      this.#streamedId = textAt(event, 'message.id');
      this.#usage.requestStarted(at(event, 'message'));
    } else if (type === 'content_block_delta') {
      this.#onDelta(at(event, 'delta'));
    } else if (type === 'message_delta') {
      this.#endMessage(textAt(event, 'delta.stop_reason'));
      this.#usage.requestEnded(at(event, 'usage'));
    }
  }

  onAssistant(envelope: unknown): void {
    const message = at(envelope, 'message');
    if (!isFromSubagent(envelope)) this.lastError = textAt(envelope, 'error');
    // Claude Code uses this model name for its own errors and for the output of local commands.
    if (textAt(message, 'model') === '<synthetic>') return;
    const blocks = listAt(message, 'content');
    const bySubagent = isFromSubagent(envelope);
    if (!bySubagent) this.lastText = textsOf(blocks, 'text').join('');
    if (bySubagent) this.#reporter.working("a subagent's message");
    else if (!this.#streamedId || textAt(message, 'id') !== this.#streamedId) this.#readUnstreamed(message);

    for (const block of blocks.filter((one) => textAt(one, 'type') === 'tool_use')) {
      const id = textAt(block, 'id');
      const name = textAt(block, 'name');
      const input = jsonAt(block, 'input');
      const effect = effectOf(name);
      this.#openCalls.set(id, { description: describeCall(name, input), paths: pathsIn(input) });
      this.#reporter.startTool({ id, name, input, effect }, { bySubagent });
    }
  }

  onUser(envelope: unknown): void {
    const refusals = listAt(envelope, 'tool_result_meta').filter((meta) => textAt(meta, 'refused_by'));
    for (const block of listAt(envelope, 'message.content')) {
      const id = textAt(block, 'tool_use_id');
      const output = textAt(block, 'content') || textsOf(listAt(block, 'content'), 'text').join('\n');
      const refusedBy = textAt(
        refusals.find((meta) => textAt(meta, 'id') === id),
        'refused_by',
      );
      if (refusedBy === 'rule' || refusedBy === 'hook')
        this.onRefused(id, output, refusedBy === 'hook' ? 'hooks' : 'permissions');
      const paths = this.#openCalls.get(id)?.paths;
      if (this.#backgrounded.has(id)) this.#reporter.toolOutput(id, output);
      else this.#reporter.endTool(id, { output, failed: at(block, 'is_error') === true, paths });
      this.#openCalls.delete(id);
    }
  }

  /** Lists a call that Claude Code's own settings refused. Some refusals are reported twice, and others once. */
  onRefused(id: string, why: string, setting: 'permissions' | 'hooks'): void {
    if (this.#refused.has(id)) return;
    this.#refused.add(id);
    const call = oneLine(this.#openCalls.get(id)?.description ?? 'A call', 200);
    const reason = oneLine(why.replace(/<\/?tool_use_error>/g, ''), 200).replace(/\.$/, '');
    this.#reporter.emit({
      type: 'denied',
      text: `"${call}" was refused: ${reason}. See "${setting}" in Claude Code's own settings.`,
    });
  }

  onTaskStarted(task: unknown): void {
    if (at(task, 'ambient') === true) return;
    this.#callOfTask.set(textAt(task, 'task_id'), textAt(task, 'tool_use_id'));
    if (at(task, 'is_backgrounded') === true) this.#backgrounded.add(textAt(task, 'tool_use_id'));
  }

  /** A command that reaches its timeout is moved to the background. */
  onTaskUpdated(update: unknown): void {
    const id = this.#callOfTask.get(textAt(update, 'task_id'));
    if (id && at(update, 'patch.is_backgrounded') === true) this.#backgrounded.add(id);
  }

  onTaskEnded(task: unknown): void {
    const id = textAt(task, 'tool_use_id');
    if (!this.#backgrounded.delete(id)) return;
    this.#reporter.endTool(id, { output: textAt(task, 'summary'), failed: textAt(task, 'status') === 'failed' });
  }

  #onDelta(delta: unknown): void {
    const type = textAt(delta, 'type');
    if (type === 'text_delta') this.#reporter.text(textAt(delta, 'text'));
    else if (textAt(delta, 'thinking')) this.#reporter.reasoning(textAt(delta, 'thinking'));
    else this.#reporter.working(type === 'input_json_delta' ? "a tool's arguments" : 'reasoning');
  }

  /** After a broken stream, Claude Code repeats the request without streaming. */
  #readUnstreamed(message: unknown): void {
    this.#reporter.voidMessage();
    this.#reporter.text(textsOf(listAt(message, 'content'), 'text').join(''));
    this.#endMessage(textAt(message, 'stop_reason'));
    this.#usage.requestStarted(message);
    this.#usage.requestEnded();
  }

  #endMessage(stopReason: string): void {
    if (stopReason === 'max_tokens') this.#reporter.carryMessage();
    else this.#reporter.endMessage({ aside: this.isAside });
  }
}

function isFromSubagent(message: unknown): boolean {
  return textAt(message, 'parent_tool_use_id') !== '';
}
