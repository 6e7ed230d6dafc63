import type { DriverContext } from '../../core/driver.ts';
import { at, numberAt, sumAt, textAt } from '../shared/fields.ts';
import { sumUsage, type Usage, UsageMeter } from '../shared/usage.ts';
import type { SessionRecord } from './dialects/dialect.ts';

type RecordReader = () => Promise<SessionRecord | undefined>;

/**
 * Tracks an ACP session's usage. ACP reports tokens only when a turn ends, so the agent's own record of the session is
 * preferred, which has them request by request. That record also shows when a steer has reached the model.
 */
export class AcpUsageTracker {
  readonly #read: RecordReader | undefined;
  readonly #meter: UsageMeter;
  /** The totals of the conversation's earlier tasks, plus everything that ACP has reported since. */
  #protocolTotals: Usage;
  #hasRecord = false;
  readonly #undeliveredSteers = new Set<{ sentAt: number; resolve(): void }>();

  static async open(context: DriverContext, read: RecordReader | undefined, resumed: boolean) {
    if (!resumed) return new AcpUsageTracker(context, read, {});
    const record = await read?.();
    return new AcpUsageTracker(context, read, record?.usage ?? { costUsd: numberAt(context.session, 'cost') });
  }

  private constructor(context: DriverContext, read: RecordReader | undefined, before: Usage) {
    this.#read = read;
    this.#protocolTotals = before;
    this.#meter = new UsageMeter(context.emit, before);
  }

  /** The conversation's cost so far, as ACP has reported it. */
  get cost(): number | undefined {
    return this.#protocolTotals.costUsd;
  }

  /** Reads the agent's record, and reports any usage in it that is new. */
  async readRecord(): Promise<SessionRecord | undefined> {
    const record = await this.#read?.();
    if (!record) return undefined;
    this.#hasRecord ||= record.size > 0;
    this.#meter.model = record.model ?? this.#meter.model;
    this.#meter.raiseTo(record.usage);
    for (const steer of this.#undeliveredSteers) {
      if (steer.sentAt > (record.lastHeardAt ?? 0)) continue;
      this.#undeliveredSteers.delete(steer);
      steer.resolve();
    }
    return record;
  }

  /** Resolves once the agent's record shows that the model has been given the steer that was sent at `sentAt`. */
  steerDelivered(sentAt: number): Promise<void> {
    return new Promise((resolve) => this.#undeliveredSteers.add({ sentAt, resolve }));
  }

  onUsageUpdate(update: unknown): void {
    const costUsd = textAt(update, 'cost.currency') === 'USD' ? numberAt(update, 'cost.amount') : undefined;
    if (costUsd === undefined) return;
    this.#protocolTotals = { ...this.#protocolTotals, costUsd };
    if (!this.#hasRecord) this.#meter.raiseTo({ costUsd });
  }

  /** Counts the usage of a prompt that has ended, and returns the agent's record as it then stands. */
  async onPromptResponse(response: unknown): Promise<SessionRecord | undefined> {
    const usage = at(response, 'usage');
    const turn = {
      input: numberAt(usage, 'inputTokens'),
      cachedInput: numberAt(usage, 'cachedReadTokens'),
      output: sumAt(usage, 'outputTokens', 'thoughtTokens'),
    };
    this.#protocolTotals = sumUsage([this.#protocolTotals, turn]);
    const record = await this.readRecord();
    if (!this.#hasRecord) this.#meter.raiseTo(this.#protocolTotals);
    return record;
  }
}
