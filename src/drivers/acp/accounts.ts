import type { DriverContext } from '../../core/driver.ts';
import { at, numberAt, sumAt, textAt } from '../shared/fields.ts';
import { sumUsage, type Usage, UsageMeter } from '../shared/usage.ts';
import type { Ledger } from './dialect.ts';

/** A session's usage. The agent's ledger has it request by request; the protocol tells it only when a turn ends. */
export class Accounts {
  readonly #read: () => Promise<Ledger | undefined>;
  readonly #meter: UsageMeter;
  /** The earlier tasks' totals, and all that the protocol has told since. */
  #told: Usage;
  #hasLedger = false;
  readonly #unheard = new Set<{ sentAt: number; resolve(): void }>();

  static async open(context: DriverContext, read: (() => Promise<Ledger | undefined>) | undefined, resumed: boolean) {
    const before = resumed ? ((await read?.())?.usage ?? { costUsd: numberAt(context.session, 'cost') }) : {};
    return new Accounts(context, read ?? (async () => undefined), before);
  }

  private constructor(context: DriverContext, read: () => Promise<Ledger | undefined>, before: Usage) {
    this.#read = read;
    this.#told = before;
    this.#meter = new UsageMeter(context.emit, before);
  }

  /** The conversation's cost so far, as the protocol has told it. */
  get cost(): number | undefined {
    return this.#told.costUsd;
  }

  async catchUp(): Promise<Ledger | undefined> {
    const ledger = await this.#read();
    if (!ledger) return undefined;
    this.#hasLedger ||= ledger.size > 0;
    this.#meter.model = ledger.model ?? this.#meter.model;
    this.#meter.reach(ledger.usage);
    for (const message of this.#unheard) {
      if ((ledger.answering ?? 0) >= message.sentAt && this.#unheard.delete(message)) message.resolve();
    }
    return ledger;
  }

  /** Resolves once the ledger shows that the model has been given what was sent at that time. */
  heard(sentAt: number): Promise<void> {
    return new Promise((resolve) => this.#unheard.add({ sentAt, resolve }));
  }

  onUsageUpdate(update: unknown): void {
    const costUsd = textAt(update, 'cost.currency') === 'USD' ? numberAt(update, 'cost.amount') : undefined;
    if (costUsd === undefined) return;
    this.#told = { ...this.#told, costUsd };
    if (!this.#hasLedger) this.#meter.reach({ costUsd });
  }

  async settle(response: unknown): Promise<Ledger | undefined> {
    const usage = at(response, 'usage');
    const turn = {
      input: numberAt(usage, 'inputTokens'),
      cachedInput: numberAt(usage, 'cachedReadTokens'),
      output: sumAt(usage, 'outputTokens', 'thoughtTokens'),
    };
    this.#told = sumUsage([this.#told, turn]);
    const ledger = await this.catchUp();
    if (!this.#hasLedger) this.#meter.reach(this.#told);
    return ledger;
  }
}
