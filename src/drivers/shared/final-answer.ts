import { BoundedText } from './bounded-text.ts';

const LONGEST_REMARK = 200;

/**
 * Picks the answer from the messages since the last tool call. It is the last of them, unless an earlier one is a
 * longer report: agents often follow their report with sign-offs, which then join it instead of replacing it.
 */
export class FinalAnswer {
  #text = new BoundedText();
  /** The length of the report that the answer starts with, or 0 if it is a mere remark. */
  #reportLength = 0;

  add(message: string): void {
    if (message.length < this.#reportLength) {
      this.#text.add(`\n\n${message}`);
      return;
    }
    this.#text = new BoundedText();
    this.#text.add(message);
    this.#reportLength = message.length > LONGEST_REMARK || message.includes('\n') ? message.length : 0;
  }

  toString(): string {
    return this.#text.toString();
  }
}
