import { listAt, textAt, textsOf } from '../shared/fields.ts';
import type { Prompt } from '../shared/program-conversation.ts';

export function contentOf({ text, images }: Prompt): string | object[] {
  const blocks = images.map(({ mediaType, base64 }) => ({
    type: 'image',
    source: { type: 'base64', media_type: mediaType, data: base64 },
  }));
  return blocks.length > 0 ? [...blocks, { type: 'text', text }] : text;
}

/** Claude Code goes on without a picture that it cannot decode, or that the model's server refuses. This notices that. */
export class DroppedImageDetector {
  readonly #promptId: string;
  /** How many pictures the prompt has. It is 0 once the model has responded, since a later loss may be of any picture. */
  #expected: number;

  constructor(promptId: string, { images }: Prompt) {
    this.#promptId = promptId;
    this.#expected = images.length;
  }

  /** Gives the reason if the message shows that a picture of the prompt was dropped. */
  check(message: unknown): string | undefined {
    if (this.#expected === 0) return undefined;
    if (textAt(message, 'api_error') === 'media_removed') return "its model's server refused one.";
    if (textAt(message, 'type') === 'assistant') this.#expected = 0;
    if (textAt(message, 'uuid') !== this.#promptId) return undefined;
    // The prompt is echoed as the model gets it, with a note in place of each picture that was dropped.
    const blocks = listAt(message, 'message.content');
    const kept = blocks.filter((block) => textAt(block, 'type') === 'image');
    return kept.length < this.#expected ? `it dropped one: ${textsOf(blocks, 'text')[0]}` : undefined;
  }
}
