import type { DriverContext, Session, TurnEnd } from '../../core/driver.ts';
import { Continuity } from '../shared/continuity.ts';
import { at, textAt } from '../shared/fields.ts';
import { JsonRpc } from '../shared/json-rpc.ts';
import type { Link } from '../shared/link.ts';
import { Policy } from '../shared/policy.ts';
import { openProgram, type Protocol } from '../shared/program-session.ts';
import type { Reply } from '../shared/reply.ts';
import { Accounts } from './accounts.ts';
import type { Dialect } from './dialect.ts';
import { dialectOf } from './dialects/index.ts';
import { openSession } from './handshake.ts';
import { answerPermission } from './permissions.ts';
import { AcpTurn, type OpenSession } from './turn.ts';

export async function openAcp(context: DriverContext): Promise<Session> {
  const dialect = dialectOf(context.agent.preset);
  return openProgram(context, await dialect.launch(context), (link) => new AcpProtocol(context, dialect, link));
}

class AcpProtocol implements Protocol {
  readonly #context: DriverContext;
  readonly #dialect: Dialect;
  readonly #rpc: JsonRpc;
  readonly #policy: Policy;
  readonly #continuity: Continuity;
  #session: OpenSession | undefined;
  #turn: AcpTurn | undefined;
  /** Set where nothing but the agent's own requests holds it to `read` access. */
  #onTrust = false;
  #endEarly: (end: TurnEnd) => void = () => {};

  constructor(context: DriverContext, dialect: Dialect, link: Link) {
    this.#context = context;
    this.#dialect = dialect;
    this.#policy = new Policy(context);
    this.#continuity = new Continuity(context);
    this.#rpc = new JsonRpc(link, {
      notification: (method, params) => method === 'session/update' && this.#onUpdate(params),
      request: async (method, params) =>
        method === 'session/request_permission' ? this.#onPermission(params) : undefined,
    });
  }

  async handshake(): Promise<void> {
    const [context, rpc, dialect, continuity] = [this.#context, this.#rpc, this.#dialect, this.#continuity];
    const id = await openSession({ context, rpc, dialect, continuity });
    const accounts = await Accounts.open(context, dialect.ledger?.(context, id), continuity.earlierId !== undefined);
    this.#session = { id, agent: context.agent, rpc, dialect, accounts };
    this.#onTrust =
      context.spec.settings.access === 'read' && !dialect.asksFirst && !(await context.processes.canConfine());
  }

  async turn(prompt: string, reply: Reply): Promise<TurnEnd> {
    if (!this.#session) throw new Error('it has no session');
    const turn = new AcpTurn(this.#session, reply);
    this.#turn = turn;
    try {
      return await new Promise<TurnEnd>((finish, reject) => {
        this.#endEarly = finish;
        turn.run(this.#continuity.compose(prompt)).then(finish, reject);
        this.#save();
      });
    } finally {
      this.#turn = undefined;
    }
  }

  async steer(text: string): Promise<boolean> {
    return this.#turn?.steer(text) ?? false;
  }

  async transcriptSize(): Promise<number> {
    return (await this.#session?.accounts.catchUp())?.size ?? 0;
  }

  /** Outside a turn, updates are the history of a loaded session. */
  #onUpdate(params: unknown): void {
    if (!this.#session || !this.#turn) return;
    const { id, accounts } = this.#session;
    const update = at(params, 'update');
    const kind = textAt(update, 'sessionUpdate');
    if (kind === 'tool_call' || kind === 'tool_call_update') this.#onToolCall(this.#turn, update);
    else this.#turn.updates.receive(update, (textAt(params, 'sessionId') || id) !== id);
    if (kind === 'usage_update') {
      accounts.onUsageUpdate(update);
      this.#save();
    }
    if (kind === 'tool_call') void accounts.catchUp();
  }

  #onToolCall(turn: AcpTurn, update: unknown): void {
    const unasked = turn.tools.update(update);
    turn.makeWayForSteers();
    if (!unasked || !this.#onTrust) return;
    const { name } = this.#context.agent;
    const error = `${name} used ${unasked} without asking, and no sandbox holds it to read access. It needs access: write.`;
    this.#endEarly({ type: 'failure', reason: 'launch_error', error });
  }

  #onPermission(params: unknown): Promise<object> {
    const call = at(params, 'toolCall');
    const action = this.#turn?.tools.actionOf(call) ?? { kind: 'tool', name: textAt(call, 'title'), readOnly: false };
    return answerPermission(params, action, this.#policy);
  }

  #save(): void {
    if (this.#session) this.#continuity.save(this.#session.id, { cost: this.#session.accounts.cost });
  }
}
