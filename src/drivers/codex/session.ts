import { randomUUID } from 'node:crypto';
import manifest from '../../../package.json' with { type: 'json' };
import type { DriverContext, Session, TurnEnd } from '../../core/driver.ts';
import { Continuity } from '../shared/continuity.ts';
import { at, numberAt, textAt } from '../shared/fields.ts';
import { JsonRpc, RpcError } from '../shared/json-rpc.ts';
import type { Link } from '../shared/link.ts';
import { Policy } from '../shared/policy.ts';
import { openProgram, type ProgramLaunch, type Protocol } from '../shared/program-session.ts';
import { loginProblem } from '../shared/provider-failure.ts';
import type { Reply } from '../shared/reply.ts';
import { countWork } from '../shared/transcript.ts';
import { UsageMeter } from '../shared/usage.ts';
import { answerRequest } from './approvals.ts';
import { codexLaunch, KEY_VARIABLE } from './launch.ts';
import { threadSettings } from './thread-settings.ts';
import { CodexTurn, LOGIN } from './turn.ts';

const THREAD_LOST = /no rollout found|thread not found|invalid (thread|session) id|is archived/i;

export async function openCodex(context: DriverContext): Promise<Session> {
  const launch = await codexLaunch(context);
  return openProgram(context, launch, (link) => new CodexProtocol(context, launch, link));
}

class CodexProtocol implements Protocol {
  readonly transcriptSize = countWork(async () => this.#transcript, isWork);
  readonly #context: DriverContext;
  readonly #launch: ProgramLaunch;
  readonly #rpc: JsonRpc;
  readonly #continuity: Continuity;
  readonly #meter: UsageMeter;
  /** The turns that began in this process. A resume tells the usage of an earlier one again. */
  readonly #turnIds = new Set<string>();
  readonly #tokensByThread = new Map<string, number | undefined>();
  #threadId = '';
  #transcript: string | undefined;
  #turn: CodexTurn | undefined;
  #turnStarted: Promise<unknown> | undefined;

  constructor(context: DriverContext, launch: ProgramLaunch, link: Link) {
    this.#context = context;
    this.#launch = launch;
    this.#continuity = new Continuity(context);
    this.#meter = new UsageMeter(context.emit);
    const approver = { policy: new Policy(context), pathsOf: (id: string) => this.#turn?.changes.get(id) ?? [] };
    this.#rpc = new JsonRpc(link, {
      notification: (method, params) => this.#receive(method, params),
      request: (method, params) => answerRequest(method, params, approver),
    });
  }

  async handshake(): Promise<void> {
    const clientInfo = { name: 'errand', version: manifest.version };
    await this.#rpc.call('initialize', { clientInfo, capabilities: { experimentalApi: true } });
    this.#rpc.notify('initialized');
    const [settings] = await Promise.all([threadSettings(this.#context, this.#launch, this.#rpc), this.#checkLogin()]);
    const opened = (await this.#resume(settings)) ?? (await this.#start(settings));
    this.#threadId = textAt(opened, 'thread.id');
    this.#transcript = textAt(opened, 'thread.path') || undefined;
    this.#meter.model = textAt(opened, 'model') || undefined;
  }

  async turn(prompt: string, reply: Reply): Promise<TurnEnd> {
    const input = [{ type: 'text', text: this.#continuity.compose(prompt) }];
    try {
      return await new Promise<TurnEnd>((finish, reject) => {
        this.#turn = new CodexTurn(this.#context.agent, reply, finish);
        this.#turnStarted = this.#rpc.call('turn/start', { threadId: this.#threadId, input });
        this.#turnStarted.then(() => this.#continuity.save(this.#threadId), reject);
      });
    } finally {
      this.#turn = undefined;
    }
  }

  async steer(text: string): Promise<boolean> {
    const expectedTurnId = textAt(await this.#turnStarted, 'turn.id');
    if (!this.#turn) return false;
    const clientUserMessageId = randomUUID();
    const joined = this.#turn.expect(clientUserMessageId);
    const input = [{ type: 'text', text }];
    await this.#rpc.call('turn/steer', { threadId: this.#threadId, expectedTurnId, clientUserMessageId, input });
    await joined;
    return true;
  }

  async #checkLogin(): Promise<void> {
    const { agent } = this.#context;
    if (agent.base_url || this.#launch.env?.[KEY_VARIABLE]) return;
    const status = await this.#rpc.call('account/read', {}).catch(() => undefined);
    if (at(status, 'requiresOpenaiAuth') === true && !at(status, 'account')) {
      throw new Error(loginProblem(agent, 'it has no login', LOGIN));
    }
  }

  /** It names no `cwd`, for with one Codex would mark the folder as trusted in the user's settings. */
  async #start(settings: object): Promise<unknown> {
    const opened = await this.#rpc.call('thread/start', settings);
    this.#continuity.instructed();
    return opened;
  }

  async #resume(settings: object): Promise<unknown> {
    const threadId = this.#continuity.earlierId;
    if (!threadId) return undefined;
    try {
      return await this.#rpc.call('thread/resume', {
        ...settings,
        threadId,
        cwd: this.#context.folder,
        excludeTurns: true,
      });
    } catch (error) {
      if (!(error instanceof RpcError && THREAD_LOST.test(error.message))) throw error;
      this.#continuity.lose(error.message);
      return undefined;
    }
  }

  #receive(method: string, params: unknown): void {
    const threadId = textAt(params, 'threadId') || this.#threadId;
    if (method === 'turn/started') this.#turnIds.add(textAt(params, 'turn.id'));
    else if (method === 'thread/tokenUsage/updated') this.#countUsage(threadId, params);
    else this.#turn?.receive(method, params, threadId !== this.#threadId);
  }

  /** `total` covers the whole conversation, earlier tasks included, so it only serves to spot a repeated notice. */
  #countUsage(threadId: string, params: unknown): void {
    const total = numberAt(params, 'tokenUsage.total.totalTokens');
    const isNew = total !== this.#tokensByThread.get(threadId) && this.#turnIds.has(textAt(params, 'turnId'));
    this.#tokensByThread.set(threadId, total);
    if (!isNew) return;
    const last = at(params, 'tokenUsage.last');
    this.#meter.add({
      requests: 1,
      input: numberAt(last, 'inputTokens'),
      cachedInput: numberAt(last, 'cachedInputTokens'),
      output: numberAt(last, 'outputTokens'),
    });
  }
}

function isWork(entry: unknown): boolean {
  return textAt(entry, 'type') === 'response_item' && !['user', 'developer'].includes(textAt(entry, 'payload.role'));
}
