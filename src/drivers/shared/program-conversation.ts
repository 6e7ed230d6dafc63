import { createHash } from 'node:crypto';
import type { DriverContext, TurnEnd } from '../../core/driver.ts';
import { type Image, imagesNote } from '../../core/images.ts';
import type { JsonObject } from '../../core/json.ts';
import { paragraphs } from '../../core/prompts.ts';
import { homeVariables } from './attach.ts';
import { listAt, textAt } from './fields.ts';
import { type EncodedImage, encodeImage } from './images.ts';

export interface Prompt {
  text: string;
  images: EncodedImage[];
}

/**
 * A conversation that an agent program stores itself. Remembers its id, and the instructions and pictures that it holds,
 * so that a later run of the program can continue it.
 */
export class ProgramConversation {
  readonly #context: DriverContext;
  /** A digest of the instructions that the agent has been given in this conversation. It is stored as `told`. */
  #instructionsDigest: string;
  /** The ids of the latest pictures that the agent has had. They are stored as `seen`. */
  #seenImages: string[];
  #isLost = false;
  #lastSaved: JsonObject | undefined;

  constructor(context: DriverContext) {
    this.#context = context;
    this.#instructionsDigest = textAt(context.session, 'told');
    this.#seenImages = listAt(context.session, 'seen').map(String);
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
    this.forgetImages();
    emit({ type: 'warning', text: `${agent.name} has lost the earlier conversation, so it started a new one: ${why}` });
  }

  /**
   * Records that the agent has the current instructions. Programs keep a conversation's first system prompt when they
   * resume it, so changed instructions must be sent with a prompt.
   */
  markInstructionsSent(): void {
    this.#instructionsDigest = digest(this.#context.instructions);
  }

  /** Has the task's pictures sent again with the next prompt. */
  forgetImages(): void {
    this.#seenImages = [];
  }

  /**
   * Adds to the prompt whatever the agent lacks: new instructions, the goal of a lost conversation, or pictures. `quote`
   * is for a program that would act on something in the instructions, if it found that in a prompt.
   */
  composePrompt(prompt: string, quote = (text: string) => text): Prompt {
    const { instructions, spec, home } = this.#context;
    const parts = this.#instructionsDigest === digest(instructions) ? [] : [quote(instructions)];
    if (this.#isLost && !this.#lastSaved && !prompt.includes(spec.goal)) {
      parts.push('Your earlier conversation is lost. Its task was:', spec.goal, spec.context ?? '');
    }
    this.markInstructionsSent();
    const unseen = this.#unseenImages();
    return {
      text: asPlainText(paragraphs(...parts, prompt, quote(imagesNote(unseen)))),
      images: unseen.map((image) => encodeImage(image, home)),
    };
  }

  /** Pictures count as seen only after an answer, because a program may not keep a turn that failed or was cut off. */
  noteTurnEnd({ type }: TurnEnd): void {
    if (type !== 'answer' || this.#unseenImages().length === 0) return;
    this.#seenImages = this.#context.spec.images?.map(({ id }) => id) ?? [];
    if (this.#lastSaved) this.#emitSession({ ...this.#lastSaved, seen: this.#seenImages });
  }

  /** Emits a `session` event for the runner to store, unless nothing has changed since the last one. */
  save(id: string, more: JsonObject = {}): void {
    const seen = this.#seenImages.length > 0 ? this.#seenImages : undefined;
    this.#emitSession({ id, told: this.#instructionsDigest, seen, home: homeVariables(this.#context.env), ...more });
  }

  #emitSession(session: JsonObject): void {
    const hasChanged = JSON.stringify(session) !== JSON.stringify(this.#lastSaved);
    if (session.id && hasChanged) this.#context.emit({ type: 'session', session });
    this.#lastSaved = session;
  }

  #unseenImages(): Image[] {
    return this.#context.spec.images?.filter(({ id }) => !this.#seenImages.includes(id)) ?? [];
  }
}

/** Keeps a program from running a message such as `/usage` as its own command, and reporting that as a success. */
export function asPlainText(message: string): string {
  return /^\s*[/$!]/.test(message) ? `Message:\n${message}` : message;
}

function digest(text: string): string {
  return createHash('sha256').update(text).digest('base64url').slice(0, 16);
}
