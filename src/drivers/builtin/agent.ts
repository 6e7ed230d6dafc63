import type { DriverContext } from '../../core/driver.ts';
import type { Toolbox } from '../../tools/toolbox.ts';
import type { RetryingModel } from './api/retries.ts';
import type { ContextWindow } from './context-window.ts';
import type { MessageHistory, SystemSections } from './conversation.ts';

/** The parts of an open builtin agent, which `session.ts` puts together and `loop.ts` works with. */
export interface BuiltinAgentParts {
  readonly context: DriverContext;
  readonly conversation: MessageHistory;
  readonly model: RetryingModel;
  /** The sections of the system prompt as it would be written today. The conversation may keep an earlier one. */
  readonly systemSections: SystemSections;
  readonly toolbox: Toolbox;
  readonly steers: BuiltinSteerQueue;
  readonly contextWindow: ContextWindow;
}

/** Holds steers until the loop takes them, between two requests to the model. */
export class BuiltinSteerQueue {
  #waiting: { text: string; resolve(delivered: boolean): void }[] = [];
  #isOpen = false;

  get isWaiting(): boolean {
    return this.#waiting.length > 0;
  }

  /** Accepts steers while `turn` runs. Any that are still waiting when it ends are reported as not delivered. */
  async during<T>(turn: () => Promise<T>): Promise<T> {
    this.#isOpen = true;
    try {
      return await turn();
    } finally {
      this.#isOpen = false;
      this.#drain(false);
    }
  }

  /** Resolves with true once the loop has taken the steer, or with false if the turn ended first. */
  offer(text: string): Promise<boolean> {
    return new Promise((resolve) => {
      if (this.#isOpen) this.#waiting.push({ text, resolve });
      else resolve(false);
    });
  }

  takeAll(): string[] {
    return this.#drain(true);
  }

  #drain(delivered: boolean): string[] {
    const steers = this.#waiting.splice(0);
    for (const { resolve } of steers) resolve(delivered);
    return steers.map(({ text }) => text);
  }
}
