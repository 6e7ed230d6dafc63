import { fields, parsed } from './loose.ts';

const CONTENT = /"content": ?("[^"\\]*(?:\\.[^"\\]*)*")/d;
const LONGEST_CHUNK = 2000;

/** Most servers send each token in the same chunk, with only its text changed. Then only that text needs parsing. */
export class ChunkMould {
  readonly #before: string;
  readonly #after: string;

  private constructor(before: string, after: string) {
    this.#before = before;
    this.#after = after;
  }

  /** `undefined` unless text is all that this chunk brings. */
  static of(json: string): ChunkMould | undefined {
    const gap = json.length <= LONGEST_CHUNK && CONTENT.exec(json)?.indices?.[1];
    if (!gap) return undefined;
    const [before, after] = [json.slice(0, gap[0]), json.slice(gap[1])];
    // To prove that the gap is where the text goes, it is filled with what can be nowhere else: the whole chunk.
    const fits = plainTextOf(parsed(before + JSON.stringify(json) + after)) === json;
    return fits ? new ChunkMould(before, after) : undefined;
  }

  /** `undefined` for a chunk that differs in anything else. */
  textOf(json: string): string | undefined {
    const end = json.length - this.#after.length;
    // Comparing slices is several times faster than `startsWith`.
    if (json.slice(0, this.#before.length) !== this.#before || json.slice(end) !== this.#after) return undefined;
    const text = parsed(json.slice(this.#before.length, end));
    return typeof text === 'string' ? text : undefined;
  }
}

function plainTextOf(chunk: unknown): unknown {
  const { choices, usage, error } = fields(chunk);
  const { delta, finish_reason } = fields(Array.isArray(choices) && choices[0]);
  const { content, role, ...more } = fields(delta);
  return [usage, error, finish_reason, ...Object.values(more)].some(Boolean) ? undefined : content;
}
