import type { DriverContext } from '../../core/driver.ts';
import { oneLine } from '../../core/text.ts';
import { AccessDeniedError } from '../../tools/denial.ts';
import { at, listAt, parseObject, textAt, textsOf } from '../shared/fields.ts';
import { TranscriptFileReader } from '../shared/transcript-file.ts';
import { type UnreportedCommand, UnreportedCommands } from './unreported-commands.ts';

/** Codex's answer to the model for a command that a rule forbids. A command's own output never comes first. */
const FORBIDDEN = /^(?:Script error:\n)?\w+ failed: \w+ \{ message: "Rejected\(\\"`(.*?)` rejected: (.*)\\"\)" \}/s;
/** Its answers for a command or a patch that would leave the sandbox, under the policy that lets it ask for neither. */
const KEPT_IN_SANDBOX = /^(?:Script error:\n)?(?:approval policy is Granular\(|patch rejected: writing)/;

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
  /** The command, patch or script of each call that has no output yet, by the call's id. */
  readonly #openCalls = new Map<string, string>();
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
    this.#reportRefusals(at(entry, 'payload'));
  }

  #reportRefusals(payload: unknown): void {
    const id = textAt(payload, 'call_id');
    const input = textAt(payload, 'input') || textAt(parseObject(textAt(payload, 'arguments')), 'cmd');
    if (input) return void this.#openCalls.set(id, oneLine(input, 120));
    for (const output of [textAt(payload, 'output'), ...textsOf(listAt(payload, 'output'), 'text')]) {
      const text = this.#refusalIn(output, this.#openCalls.get(id) ?? 'a call');
      if (text) this.#context.emit({ type: 'denied', text });
    }
    this.#openCalls.delete(id);
  }

  #refusalIn(output: string, call: string): string | undefined {
    if (KEPT_IN_SANDBOX.test(output))
      return new AccessDeniedError(`Cannot leave the sandbox for "${call}"`, 'access: full').message;
    const [, command, why = ''] = FORBIDDEN.exec(output) ?? [];
    const { name } = this.#context.agent;
    return (
      command && `"${oneLine(command, 200)}" is forbidden by a rule in ${name}'s own settings: ${oneLine(why, 200)}`
    );
  }
}
