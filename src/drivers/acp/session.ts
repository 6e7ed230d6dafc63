import { setTimeout as sleep } from 'node:timers/promises';
import type { ClientNotificationMethod, ClientRequestMethod } from '@agentclientprotocol/sdk';
import type { DriverContext, Session, TurnEnd } from '../../core/driver.ts';
import { messageOf } from '../../core/errors.ts';
import { paragraphs } from '../../core/prompts.ts';
import { effortOf, warnOfIgnoredEffort, withoutEffort } from '../shared/effort.ts';
import { at, textAt } from '../shared/fields.ts';
import { type JsonLineChannel, JsonRpcClient } from '../shared/json-lines.ts';
import { ProgramConversation } from '../shared/program-conversation.ts';
import { openProgram, type ProgramProtocol } from '../shared/program-session.ts';
import { projectNotes } from '../shared/project-notes.ts';
import type { TurnReporter } from '../shared/turn-reporter.ts';
import type { AcpLaunch, Dialect } from './dialects/dialect.ts';
import { dialectOf } from './dialects/index.ts';
import { openSession } from './handshake.ts';
import { AcpPermissions } from './permissions.ts';
import { endsCall } from './tool-calls.ts';
import { AcpTurn, type OpenSession } from './turn.ts';
import { updateKindOf } from './updates.ts';
import { AcpUsageTracker } from './usage.ts';

const SESSION_UPDATE: ClientNotificationMethod = 'session/update';
const REQUEST_PERMISSION: ClientRequestMethod = 'session/request_permission';
const UNSENT_REQUESTS_EVERY_MS = 300;

export async function openAcp(context: DriverContext): Promise<Session> {
  const dialect = dialectOf(context.agent.preset);
  const launch = await dialect.launch(context);
  const notes = await projectNotes(context, launch.ownNotes, launch.moreNotesNames);
  const withNotes = { ...context, instructions: paragraphs(notes, context.instructions) };
  try {
    return await openProgram(withNotes, launch, (channel) => new AcpProtocol(withNotes, dialect, launch, channel));
  } catch (error) {
    if (!effortOf(context) || !launch.refusesEffort?.test(messageOf(error))) throw error;
    warnOfIgnoredEffort(context, 'its model has no such setting');
    return openAcp(withoutEffort(context));
  }
}

/**
 * Speaks ACP with one agent. What errand sends is checked against the ACP SDK's types. What the agent sends is
 * `unknown`, and is read field by field, because agents stray from the schema.
 */
class AcpProtocol implements ProgramProtocol {
  readonly #context: DriverContext;
  readonly #dialect: Dialect;
  readonly #launch: AcpLaunch;
  readonly #rpc: JsonRpcClient;
  readonly #permissions: AcpPermissions;
  readonly #conversation: ProgramConversation;
  #session: OpenSession | undefined;
  #turn: AcpTurn | undefined;
  /** True if the task has `read` access and nothing enforces it, unless the agent chooses to ask for permission. */
  #reliesOnAsking = false;
  #hasExited = false;
  #toRestore = {};
  #endEarly: (end: TurnEnd) => void = () => {};

  constructor(context: DriverContext, dialect: Dialect, launch: AcpLaunch, channel: JsonLineChannel) {
    this.#context = context;
    this.#dialect = dialect;
    this.#launch = launch;
    this.#permissions = new AcpPermissions(context, dialect, launch, () => ({
      turn: this.#turn,
      sessionId: this.#session?.id ?? '',
    }));
    this.#conversation = new ProgramConversation(context);
    if (dialect.forgetsImages) this.#conversation.forgetImages();
    void launch.failure?.then((error) => this.#endEarly({ type: 'failure', reason: 'provider_error', error }));
    void channel.closed.then(() => {
      this.#hasExited = true;
    });
    this.#rpc = new JsonRpcClient(channel, {
      notification: (method, params) => method === SESSION_UPDATE && this.#onUpdate(params),
      request: async (method, params) => (method === REQUEST_PERMISSION ? this.#permissions.answer(params) : undefined),
    });
  }

  async handshake(): Promise<void> {
    const context = this.#context;
    const rpc = this.#rpc;
    const dialect = this.#dialect;
    const conversation = this.#conversation;
    const { id, login, model, toRestore } = await openSession({
      context,
      rpc,
      dialect,
      launch: this.#launch,
      conversation,
    });
    this.#toRestore = toRestore;
    await this.#launch.checkSession?.(id, model);
    const usage = await AcpUsageTracker.open(
      context,
      dialect.recordReader?.(context, id),
      conversation.earlierId !== undefined,
    );
    this.#session = { id, agent: context.agent, rpc, dialect, usage, login, hasExited: () => this.#hasExited };
    this.#reliesOnAsking =
      context.spec.settings.access === 'read' && !dialect.asksFirst && !(await context.processes.canConfine());
  }

  async turn(prompt: string, reporter: TurnReporter): Promise<TurnEnd> {
    if (!this.#session) throw new Error('it has no session');
    const turn = new AcpTurn(this.#session, reporter);
    this.#turn = turn;
    void this.#watchUnsentRequests(turn, this.#session.id);
    try {
      const end = await new Promise<TurnEnd>((finish, reject) => {
        this.#endEarly = finish;
        turn.run(this.#conversation.composePrompt(prompt)).then(finish, reject);
        this.#save();
      });
      this.#conversation.noteTurnEnd(end);
      return end;
    } finally {
      this.#turn = undefined;
    }
  }

  async steer(text: string): Promise<boolean> {
    return this.#turn?.steer(text) ?? false;
  }

  async transcriptSize(): Promise<number> {
    return (await this.#session?.usage.readRecord())?.size ?? 0;
  }

  /** Updates that arrive outside a turn only replay the history of a loaded session, so they are ignored. */
  #onUpdate(params: unknown): void {
    if (!this.#session || !this.#turn) return;
    const { id, usage } = this.#session;
    const update = at(params, 'update');
    const kind = updateKindOf(update);
    if (kind === 'agent_message_chunk' && this.#turn.isRunningCommand) return;
    const bySubagent = (textAt(params, 'sessionId') || id) !== id;
    if (kind === 'tool_call' || kind === 'tool_call_update') this.#onToolCall(this.#turn, update);
    else this.#turn.updates.receive(update, bySubagent);
    if (kind === 'usage_update') {
      usage.onUsageUpdate(update);
      this.#save();
    }
    if (kind === 'tool_call') void usage.readRecord();
  }

  #onToolCall(turn: AcpTurn, update: unknown): void {
    this.#permissions.onToolCall(update);
    const unapprovedTool = turn.tools.update(update);
    turn.updates.onToolCall();
    if (endsCall(update)) turn.cancelIfSteerWaits();
    if (!unapprovedTool || !this.#reliesOnAsking) return;
    const { name } = this.#context.agent;
    const error = `${name} used ${unapprovedTool} without asking, and no sandbox holds it to read access. It needs access: write.`;
    this.#endEarly({ type: 'failure', reason: 'launch_error', error });
  }

  async #watchUnsentRequests(turn: AcpTurn, sessionId: string): Promise<void> {
    const { answerUnsentRequests } = this.#launch;
    while (answerUnsentRequests && this.#turn === turn && !this.#hasExited) {
      if (turn.tools.isAnyRunning) await answerUnsentRequests(sessionId, this.#permissions).catch(() => {});
      await sleep(UNSENT_REQUESTS_EVERY_MS, undefined, { ref: false });
    }
  }

  #save(): void {
    if (this.#session)
      this.#conversation.save(this.#session.id, { cost: this.#session.usage.cost, ...this.#toRestore });
  }
}
