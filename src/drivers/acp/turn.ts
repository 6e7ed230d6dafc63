import type { TurnEnd } from '../../core/driver.ts';
import type { Agent } from '../../core/settings.ts';
import { asPlainText } from '../shared/continuity.ts';
import { at, textAt } from '../shared/fields.ts';
import { type JsonRpc, RpcError } from '../shared/json-rpc.ts';
import { providerFailure } from '../shared/provider-failure.ts';
import type { Reply } from '../shared/reply.ts';
import type { Accounts } from './accounts.ts';
import type { Dialect, Ledger } from './dialect.ts';
import { ToolCalls } from './tool-calls.ts';
import { Updates } from './updates.ts';

const CUT_SHORT = 'its reply was cut off at the limit on tokens';
const BROKEN_OFF = 'its reply broke off at every attempt';

export interface OpenSession {
  id: string;
  agent: Agent;
  rpc: JsonRpc;
  dialect: Dialect;
  accounts: Accounts;
}

/** One of errand's turns: a prompt, and one more for steers that had to wait for its end. */
export class AcpTurn {
  readonly tools: ToolCalls;
  readonly updates: Updates;
  readonly #session: OpenSession;
  readonly #reply: Reply;
  readonly #waiting: { text: string; delivered(): void }[] = [];
  readonly #joined: Promise<unknown>[] = [];
  #prompting = false;
  #cancelled = false;

  constructor(session: OpenSession, reply: Reply) {
    this.#session = session;
    this.#reply = reply;
    this.tools = new ToolCalls(reply, session.dialect);
    this.updates = new Updates(reply, this.tools);
  }

  async run(prompt: string): Promise<TurnEnd> {
    for (let text = prompt; ; ) {
      const { response, error } = await this.#prompt(text);
      const end = this.#endOf(response, error, await this.#session.accounts.settle(response));
      if (this.#waiting.length === 0 || (end.type !== 'answer' && !this.#cancelled)) return end;
      const steers = this.#waiting.splice(0);
      for (const steer of steers) steer.delivered();
      text = asPlainText(steers.map((steer) => steer.text).join('\n\n'));
    }
  }

  async steer(text: string): Promise<boolean> {
    if (this.#session.dialect.steering === 'join' && this.#prompting) {
      const sentAt = Date.now();
      const joined = this.#send(asPlainText(text));
      this.#joined.push(joined.catch(() => undefined));
      // Its response comes only with the end of the whole turn.
      await Promise.race([joined, this.#session.accounts.heard(sentAt)]);
      return true;
    }
    await new Promise<void>((delivered) => {
      this.#waiting.push({ text, delivered });
      this.makeWayForSteers();
    });
    return true;
  }

  /** A cancel would kill a running tool, so it waits until there is none. */
  makeWayForSteers(): void {
    const { id, rpc, dialect } = this.#session;
    const due = dialect.steering === 'cancel' && this.#waiting.length > 0 && this.#prompting && !this.#cancelled;
    if (!due || this.tools.busy) return;
    this.#cancelled = true;
    rpc.notify('session/cancel', { sessionId: id });
  }

  async #prompt(text: string): Promise<{ response?: unknown; error?: RpcError }> {
    this.#prompting = true;
    this.#cancelled = false;
    try {
      const response = await this.#send(text);
      while (this.#joined.length > 0) await this.#joined.shift();
      return { response };
    } catch (error) {
      if (error instanceof RpcError) return { error };
      throw error;
    } finally {
      this.#prompting = false;
    }
  }

  #send(text: string): Promise<unknown> {
    return this.#session.rpc.call('session/prompt', { sessionId: this.#session.id, prompt: [{ type: 'text', text }] });
  }

  #endOf(response: unknown, error: RpcError | undefined, ledger: Ledger | undefined): TurnEnd {
    const { agent, dialect } = this.#session;
    const recorded = ledger?.lastReply;
    const fail = (message: string, status?: number) => providerFailure(agent, { message, status }, dialect.login);
    if (error) return fail(error.message, recorded?.errorStatus ?? error.code);

    const reason = textAt(response, 'stopReason');
    if (reason === 'max_turn_requests') {
      const error = `${agent.name} stopped at its own limit on turns, or because it saw itself in a loop.`;
      return { type: 'failure', reason: 'max_iterations', error };
    }
    if (reason === 'max_tokens' || recorded?.truncated) return fail(CUT_SHORT);
    if (reason !== 'end_turn') {
      this.#reply.endMessage({ aside: true });
      return fail(`its turn ended with "${reason}"`);
    }
    if (dialect.hidesBrokenStreams && this.updates.retrying && this.#reply.speaking) return fail(BROKEN_OFF);
    if (recorded) this.#reply.correctMessage(recorded.text);
    const text = this.#reply.answer();
    return dialect.hidesFailures && !at(response, 'usage') ? fail(text) : { type: 'answer', text };
  }
}
