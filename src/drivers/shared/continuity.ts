import { createHash } from 'node:crypto';
import type { DriverContext } from '../../core/driver.ts';
import type { JsonObject } from '../../core/json.ts';
import { paragraphs } from '../../core/prompts.ts';
import { textAt } from './fields.ts';

/** Carries a conversation from one run of a program to the next. */
export class Continuity {
  readonly #context: DriverContext;
  /** A digest of the instructions that the conversation holds. */
  #told: string;
  #lost = false;
  #saved = '';

  constructor(context: DriverContext) {
    this.#context = context;
    this.#told = textAt(context.session, 'told');
  }

  /** The program's id for the conversation to continue. */
  get earlierId(): string | undefined {
    return (!this.#lost && textAt(this.#context.session, 'id')) || undefined;
  }

  /** The program no longer has the earlier conversation. */
  lose(why: string): void {
    const { agent, emit } = this.#context;
    this.#lost = true;
    this.#told = '';
    emit({ type: 'warning', text: `${agent.name} has lost the earlier conversation, so it started a new one: ${why}` });
  }

  /** The instructions went into a new conversation's system prompt. On a resume, programs keep the first ones. */
  instructed(): void {
    this.#told = digest(this.#context.instructions);
  }

  /** The prompt, after whatever the conversation lacks to make sense of it. */
  compose(prompt: string): string {
    const { instructions, spec } = this.#context;
    const parts = this.#told === digest(instructions) ? [] : [instructions];
    if (this.#lost && !this.#saved && !prompt.includes(spec.goal)) {
      parts.push('Your earlier conversation is lost. Its task was:', spec.goal, spec.context ?? '');
    }
    this.instructed();
    return asPlainText(paragraphs(...parts, prompt));
  }

  save(id: string, more: JsonObject = {}): void {
    const session = { id, told: this.#told, ...more };
    const saved = JSON.stringify(session);
    if (id && saved !== this.#saved) this.#context.emit({ type: 'session', session });
    this.#saved = saved;
  }
}

/** Programs run a message such as `/usage` as a command of their own, and report that as success. */
export function asPlainText(message: string): string {
  return /^\s*[/$!]/.test(message) ? `Message:\n${message}` : message;
}

function digest(text: string): string {
  return createHash('sha256').update(text).digest('base64url').slice(0, 16);
}
