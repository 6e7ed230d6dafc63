import { setImmediate as nextTurn } from 'node:timers/promises';
import type { RemoteRecord } from '../../../core/cluster.ts';
import type { LogEntry } from '../../../core/events.ts';
import type { Tokens } from '../../../core/outcome.ts';
import { agentOf } from '../../../core/record.ts';
import type { Placement, RemoteProgress } from '../../../core/relay.ts';
import type { Phase } from '../../../core/views.ts';
import { saveSession } from '../../../store/conversations.ts';
import type { Assignment } from '../assignment.ts';

/** A transcript cuts the middle out of a long steer, so its start is what is compared. */
const COMPARED_CHARACTERS = 1000;

/** Makes a task here show what its worker tells of it: the transcript, the current step and the spending. */
export class Mirror {
  readonly #of: Assignment;
  readonly #awaited: { text: string; settle(delivered: boolean): void }[] = [];

  constructor(of: Assignment) {
    this.#of = of;
    this.#see('its launch', 0, of.spec.settings.inactivity);
  }

  async accepted(): Promise<void> {
    this.#of.record.relay ??= { cursor: 0 };
    await this.#of.recorder.save();
  }

  waiting(phase: Phase, step: string): void {
    const { recorder } = this.#of;
    if (recorder.current.step === step) return;
    recorder.current.set(phase, step);
    void recorder.save();
  }

  async tell({ seat, entries, standing, spent }: RemoteProgress): Promise<number> {
    const { spec, record, recorder } = this.#of;
    const relay = record.relay?.task === seat.task ? record.relay : this.#moveTo(seat);
    for (const entry of entries.filter(({ seq }) => seq > relay.cursor)) {
      this.#transcribe(entry, seat);
      relay.cursor = entry.seq;
      // Whoever awaits a steer logs it, and must do so before the entries that follow.
      if (entry.type === 'steer') await nextTurn();
    }
    if (standing && standing.phase !== 'ending' && standing.phase !== 'ended') {
      const { phase, step, last_sign, quiet_seconds, window_seconds } = standing;
      const windowMs = window_seconds === null ? spec.settings.inactivity : window_seconds * 1000;
      recorder.current.set(phase, step);
      this.#see(last_sign ?? 'its launch', (quiet_seconds ?? 0) * 1000, windowMs);
    }
    this.#count(spent, relay);
    await recorder.save();
    return relay.cursor;
  }

  /** Resolves true once the worker's transcript shows that the agent has this steer. */
  delivery(text: string): Promise<boolean> {
    return new Promise((settle) => this.#awaited.push({ text, settle }));
  }

  close(): void {
    for (const { settle } of this.#awaited.splice(0)) settle(false);
  }

  #moveTo(seat: Placement): RemoteRecord {
    const { host, task, spec, record, recorder } = this.#of;
    void recorder.write(() => saveSession(host.store.db, task.conversation_id, agentOf(spec, record), seat));
    record.heard = true;
    record.relay = { ...seat, cursor: 0 };
    return record.relay;
  }

  #transcribe({ seq: _seq, task_id: _id, at: _at, ...event }: LogEntry, { worker }: Placement): void {
    const { recorder } = this.#of;
    if (event.type === 'queued' || event.type === 'ended') return;
    if (event.type === 'started') recorder.log({ type: 'started', agent: `${event.agent} on ${worker}` });
    else if (event.type === 'prompt') recorder.log(event);
    else if (event.type !== 'steer') recorder.observe(event);
    else {
      const start = event.text.slice(0, COMPARED_CHARACTERS);
      const index = this.#awaited.findIndex(({ text }) => text.slice(0, COMPARED_CHARACTERS) === start);
      if (index === -1) recorder.log(event);
      else this.#awaited.splice(index, 1)[0]?.settle(true);
    }
  }

  #see(lastSign: string, quietMs: number, windowMs: number): void {
    const { guard } = this.#of;
    guard.watchdog.mirror({ lastSign, quietMs, windowMs }, guard.now());
  }

  /** A worker tells totals, and what a lost worker spent stays counted, so only the rise is added. */
  #count({ tokens, cost_usd, descendants }: RemoteProgress['spent'], relay: RemoteRecord): void {
    const { host, task, record } = this.#of;
    const own = rise(relay.counted, { tokens, cost_usd });
    const below = rise(relay.descendants, descendants);
    if (tokens) {
      const { input = 0, output = 0 } = record.tokens ?? {};
      record.tokens = { input: input + own.input, output: output + own.output };
    }
    if (cost_usd !== null) record.costUsd = (record.costUsd ?? 0) + own.costUsd;
    relay.counted = { tokens, cost_usd };
    relay.descendants = descendants;
    host.budgets.spend(task.id, {
      tokens: own.input + own.output + below.input + below.output,
      costUsd: own.costUsd + below.costUsd,
    });
  }
}

function rise(before: RemoteRecord['counted'], now: RemoteRecord['counted']): Tokens & { costUsd: number } {
  const of = (key: keyof Tokens) => (now?.tokens?.[key] ?? 0) - (before?.tokens?.[key] ?? 0);
  return { input: of('input'), output: of('output'), costUsd: (now?.cost_usd ?? 0) - (before?.cost_usd ?? 0) };
}
