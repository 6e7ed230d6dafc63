import { at, jsonAt, listAt, textAt, textsOf } from '../shared/fields.ts';
import type { Reply } from '../shared/reply.ts';
import type { Spending } from './spending.ts';
import { effectOf, pathsIn } from './tools.ts';

/** Reads the model's messages and the tools' results, which come both as a stream and whole. */
export class Messages {
  readonly #reply: Reply;
  readonly #spending: Spending;
  readonly #paths = new Map<string, string[]>();
  /** Calls whose work goes on in the background. They stay open, so that the watchdog treats it as a tool's work. */
  readonly #backgrounded = new Set<string>();
  #streamedId = '';

  constructor(reply: Reply, spending: Spending) {
    this.#reply = reply;
    this.#spending = spending;
  }

  /** A `ping` is not among these: Claude Code sends it while the provider is stuck. */
  onStream(message: unknown): void {
    const event = at(message, 'event');
    const type = textAt(event, 'type');
    if (isSubagents(message)) {
      if (type === 'content_block_delta') this.#reply.working("a subagent's output");
    } else if (type === 'message_start') {
      this.#reply.voidMessage();
      this.#streamedId = textAt(event, 'message.id');
      this.#spending.requestStarted(at(event, 'message'));
    } else if (type === 'content_block_delta') {
      this.#onDelta(at(event, 'delta'));
    } else if (type === 'message_delta') {
      this.#endMessage(textAt(event, 'delta.stop_reason'));
      this.#spending.requestEnded(at(event, 'usage'));
    }
  }

  onAssistant(envelope: unknown): void {
    const message = at(envelope, 'message');
    // Errors and local commands come as messages of this model.
    if (textAt(message, 'model') === '<synthetic>') return;
    const blocks = listAt(message, 'content');
    const bySubagent = isSubagents(envelope);
    if (bySubagent) this.#reply.working("a subagent's message");
    else if (!this.#streamedId || textAt(message, 'id') !== this.#streamedId) this.#takeWhole(message);

    for (const block of blocks.filter((one) => textAt(one, 'type') === 'tool_use')) {
      const [id, name, input] = [textAt(block, 'id'), textAt(block, 'name'), jsonAt(block, 'input')];
      const effect = effectOf(name);
      if (effect === 'paths') this.#paths.set(id, pathsIn(input));
      this.#reply.startTool({ id, name, input, effect }, { bySubagent });
    }
  }

  onUser(envelope: unknown): void {
    for (const block of listAt(envelope, 'message.content')) {
      const id = textAt(block, 'tool_use_id');
      const output = textAt(block, 'content') || textsOf(listAt(block, 'content'), 'text').join('\n');
      if (this.#backgrounded.has(id)) this.#reply.toolOutput(id, output);
      else this.#reply.endTool(id, { output, failed: at(block, 'is_error') === true, paths: this.#paths.get(id) });
      this.#paths.delete(id);
    }
  }

  onTaskStarted(task: unknown): void {
    if (at(task, 'is_backgrounded') === true) this.#backgrounded.add(textAt(task, 'tool_use_id'));
  }

  onTaskEnded(task: unknown): void {
    const id = textAt(task, 'tool_use_id');
    if (!this.#backgrounded.delete(id)) return;
    this.#reply.endTool(id, { output: textAt(task, 'summary'), failed: textAt(task, 'status') === 'failed' });
  }

  #onDelta(delta: unknown): void {
    const type = textAt(delta, 'type');
    if (type === 'text_delta') this.#reply.text(textAt(delta, 'text'));
    else if (textAt(delta, 'thinking')) this.#reply.reasoning(textAt(delta, 'thinking'));
    else this.#reply.working(type === 'input_json_delta' ? "a tool's arguments" : 'reasoning');
  }

  /** After a broken stream, Claude Code repeats the request without streaming. */
  #takeWhole(message: unknown): void {
    this.#reply.voidMessage();
    this.#reply.text(textsOf(listAt(message, 'content'), 'text').join(''));
    this.#endMessage(textAt(message, 'stop_reason'));
    this.#spending.requestStarted(message);
    this.#spending.requestEnded();
  }

  #endMessage(stopReason: string): void {
    if (stopReason === 'max_tokens') this.#reply.carryMessage();
    else this.#reply.endMessage();
  }
}

function isSubagents(message: unknown): boolean {
  return textAt(message, 'parent_tool_use_id') !== '';
}
