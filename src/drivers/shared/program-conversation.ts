import { createHash } from 'node:crypto';
import type { DriverContext } from '../../core/driver.ts';
import type { JsonObject } from '../../core/json.ts';
import { paragraphs } from '../../core/prompts.ts';
import { homeVariables } from './attach.ts';
import { textAt } from './fields.ts';

/**
 * A conversation that an agent program stores itself. Remembers its id and the instructions that it holds, so that a
 * later run of the program can continue it.
 */
export class ProgramConversation {
  readonly #context: DriverContext;
  /** A digest of the instructions that the agent has been given in this conversation. It is stored as `told`. */
  #instructionsDigest: string;
  #isLost = false;
  #lastSaved = '';

  constructor(context: DriverContext) {
    this.#context = context;
    this.#instructionsDigest = textAt(context.session, 'told');
  }

  /** The program's id for the conversation to continue, or `undefined` if a new conversation is needed. */
  get earlierId(): string | undefined {
    if (this.#isLost) return undefined;
    return textAt(this.#context.session, 'id') || undefined;
  }

  /** Records that the program no longer has the earlier conversation, and warns the caller. */
  markLost(why: string): void {
    const { agent, emit } = this.#context;
    this.#isLost = true;
    this.#instructionsDigest = '';
    emit({ type: 'warning', text: `${agent.name} has lost the earlier conversation, so it started a new one: ${why}` });
  }

  /**
   * Records that the agent has the current instructions. Programs keep a conversation's first system prompt when they
   * resume it, so changed instructions must be sent with a prompt.
   */
  markInstructionsSent(): void {
    this.#instructionsDigest = digest(this.#context.instructions);
  }

  /**
   * Puts in front of the prompt whatever the agent lacks: new instructions, or the goal of a lost conversation. `quote`
   * is for a program that would act on something in the instructions, if it found that in a prompt.
   */
  composePrompt(prompt: string, quote = (text: string) => text): string {
    const { instructions, spec } = this.#context;
    const parts = this.#instructionsDigest === digest(instructions) ? [] : [quote(instructions)];
    if (this.#isLost && !this.#lastSaved && !prompt.includes(spec.goal)) {
      parts.push('Your earlier conversation is lost. Its task was:', spec.goal, spec.context ?? '');
    }
    this.markInstructionsSent();
    return asPlainText(paragraphs(...parts, prompt));
  }

  /** Emits a `session` event for the runner to store, unless nothing has changed since the last one. */
  save(id: string, more: JsonObject = {}): void {
    const session = { id, told: this.#instructionsDigest, home: homeVariables(this.#context.env), ...more };
    const saved = JSON.stringify(session);
    if (id && saved !== this.#lastSaved) this.#context.emit({ type: 'session', session });
    this.#lastSaved = saved;
  }
}

/** Keeps a program from running a message such as `/usage` as its own command, and reporting that as a success. */
export function asPlainText(message: string): string {
  return /^\s*[/$!]/.test(message) ? `Message:\n${message}` : message;
}

function digest(text: string): string {
  return createHash('sha256').update(text).digest('base64url').slice(0, 16);
}
