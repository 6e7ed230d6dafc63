import type { DriverContext } from '../../core/driver.ts';
import { loadedContextSize } from './api/ollama.ts';
import { type Endpoint, PROVIDERS } from './providers.ts';

/** In fewer tokens than this, errand's prompt and tools leave little room for the work. */
const SMALL_WINDOW = 16_000;
/** Ollama is asked before the first request, and once more after it, when it has certainly loaded the model. */
const OLLAMA_QUESTIONS = 2;

/** How much of a conversation the model can read. */
export class ContextWindow {
  /** The size in tokens: the agent's `context_window` or else its provider's usual one, until `measure` knows better. */
  tokens: number;

  readonly #context: DriverContext;
  readonly #endpoint: Endpoint | undefined;
  #questionsLeft: number;
  #measured: number | undefined;

  constructor(context: DriverContext, endpoint: Endpoint | undefined) {
    this.#context = context;
    this.#endpoint = endpoint;
    this.tokens = context.agent.context_window ?? PROVIDERS[endpoint?.provider ?? 'compatible'].contextWindow;
    this.#questionsLeft = endpoint?.provider === 'ollama' ? OLLAMA_QUESTIONS : 0;
  }

  /**
   * Asks Ollama for the real size, because Ollama drops the start of a longer conversation without an error. Returns
   * whether the window turned out smaller than was assumed.
   */
  async measure(): Promise<boolean> {
    if (!this.#endpoint || this.#questionsLeft === 0) return false;
    this.#questionsLeft--;
    const size = await loadedContextSize(this.#endpoint, this.#context);
    if (size === undefined) return false;
    const assumed = this.tokens;
    this.tokens = Math.min(size, this.#context.agent.context_window ?? size);
    if (size < SMALL_WINDOW && size !== this.#measured) this.#warn(size);
    this.#measured = size;
    return this.tokens < assumed;
  }

  #warn(size: number): void {
    const text =
      `Ollama runs ${this.#endpoint?.modelId} with a context of only ${size} tokens, so the agent soon forgets what ` +
      'it has read. Start Ollama with OLLAMA_CONTEXT_LENGTH=32768 or more.';
    this.#context.emit({ type: 'warning', text });
  }
}
