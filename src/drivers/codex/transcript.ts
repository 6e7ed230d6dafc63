import type { DriverContext } from '../../core/driver.ts';
import { oneLine } from '../../core/text.ts';
import { at, listAt, textAt, textsOf } from '../shared/fields.ts';
import { TranscriptFileReader } from '../shared/transcript-file.ts';
import { type UnreportedCommand, UnreportedCommands } from './unreported-commands.ts';

/** Codex's answer to the model for a command that a rule forbids. A command's own output never comes first. */
const FORBIDDEN = /^(?:Script error:\n)?\w+ failed: \w+ \{ message: "Rejected\(\\"`(.*?)` rejected: (.*)\\"\)" \}/s;

/** Follows Codex's record of a conversation. Only that shows a command that a rule forbids, or that the sandbox ends at once. */
export class CodexTranscript {
  path: string | undefined;
  readonly #context: DriverContext;
  readonly #turnIds: ReadonlySet<string>;
  readonly #file = new TranscriptFileReader(
    async () => this.path,
    (entry) => this.#take(entry),
  );
  readonly #unreported = new UnreportedCommands();
  readonly #report: (command: UnreportedCommand) => void;
  #work = 0;

  /** Only the turns in `turnIds` are this task's. The file also holds those of the conversation's earlier tasks. */
  constructor(context: DriverContext, turnIds: ReadonlySet<string>, report: (command: UnreportedCommand) => void) {
    this.#report = report;
    this.#context = context;
    this.#turnIds = turnIds;
  }

  /** Reads the new entries, and returns how many so far show real work. */
  async read(): Promise<number> {
    await this.#file.read();
    return this.#work;
  }

  #take(entry: unknown): void {
    const unreported = this.#unreported.take(at(entry, 'payload'));
    if (textAt(entry, 'type') !== 'response_item') return;
    if (!['user', 'developer'].includes(textAt(entry, 'payload.role'))) this.#work++;
    if (!this.#turnIds.has(textAt(entry, 'payload.internal_chat_message_metadata_passthrough.turn_id'))) return;
    if (unreported) this.#report(unreported);
    for (const output of [textAt(entry, 'payload.output'), ...textsOf(listAt(entry, 'payload.output'), 'text')]) {
      const [, command, why = ''] = FORBIDDEN.exec(output) ?? [];
      if (!command) continue;
      const { agent, emit } = this.#context;
      const text = `"${oneLine(command, 200)}" is forbidden by a rule in ${agent.name}'s own settings: ${oneLine(why, 200)}`;
      emit({ type: 'denied', text });
    }
  }
}
