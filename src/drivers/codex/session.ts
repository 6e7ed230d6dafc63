import { randomUUID } from 'node:crypto';
import manifest from '../../../package.json' with { type: 'json' };
import type { DriverContext, Session, TurnEnd } from '../../core/driver.ts';
import { paragraphs } from '../../core/prompts.ts';
import { oneLine } from '../../core/text.ts';
import { AccessPolicy } from '../shared/access-policy.ts';
import { effortOf } from '../shared/effort.ts';
import { at, numberAt, textAt } from '../shared/fields.ts';
import { dataUrlOf } from '../shared/images.ts';
import { type JsonLineChannel, JsonRpcClient, JsonRpcError } from '../shared/json-lines.ts';
import { ERRAND_SERVER } from '../shared/launch-settings.ts';
import { ProgramConversation } from '../shared/program-conversation.ts';
import { openProgram, type ProgramProtocol } from '../shared/program-session.ts';
import { loginProblem } from '../shared/provider-failure.ts';
import type { TurnReporter } from '../shared/turn-reporter.ts';
import { UsageMeter } from '../shared/usage.ts';
import { answerRequest } from './approvals.ts';
import { type CodexLaunch, codexLaunch } from './launch.ts';
import { prepareModel } from './model.ts';
import { notesFor, readConfig } from './project.ts';
import { KEY_VARIABLE } from './provider.ts';
import { RateLimits } from './rate-limits.ts';
import { sandboxFor } from './sandbox.ts';
import { mustStayInSandbox, threadSettings, turnSettings } from './settings.ts';
import { CodexTranscript } from './transcript.ts';
import { CodexTurn, LOGIN_ADVICE } from './turn.ts';

const THREAD_LOST = /no rollout found|thread not found|invalid (thread|session) id|is archived/i;

export async function openCodex(context: DriverContext): Promise<Session> {
  const launch = await codexLaunch(context);
  return openProgram(context, launch, (channel) => new CodexProtocol(context, launch, channel));
}

class CodexProtocol implements ProgramProtocol {
  readonly #context: DriverContext;
  readonly #launch: CodexLaunch;
  readonly #rpc: JsonRpcClient;
  readonly #transcript: CodexTranscript;
  readonly #limits = new RateLimits();
  readonly #meter: UsageMeter;
  readonly #policy: AccessPolicy;
  /**
   * The ids of the turns that began in this process. After a resume, Codex repeats an earlier turn's usage, which must
   * not count.
   */
  readonly #turnIds = new Set<string>();
  readonly #tokensByThread = new Map<string, number | undefined>();
  #threadId = '';
  #conversation: ProgramConversation;
  #hasSandbox = false;
  #turnSettings = {};
  #mayHideEscalation = true;
  #reporter: TurnReporter | undefined;
  #turn: CodexTurn | undefined;
  #turnStarted: Promise<unknown> | undefined;

  constructor(context: DriverContext, launch: CodexLaunch, channel: JsonLineChannel) {
    this.#context = context;
    this.#launch = launch;
    this.#conversation = new ProgramConversation(context);
    this.#transcript = new CodexTranscript(context, this.#turnIds, ({ id, command, output }) =>
      this.#reporter?.reportEndedTool(
        { id, name: 'shell', input: { command }, effect: 'any' },
        { output, failed: true },
      ),
    );
    this.#meter = new UsageMeter(context.emit);
    this.#policy = new AccessPolicy(context);
    const approver = {
      policy: this.#policy,
      folder: context.folder,
      mayHideEscalation: () => this.#mayHideEscalation,
      tellAgent: (text: string) => this.#addToTurn(text, randomUUID()).catch(() => {}),
      pathsOf: (id: string) => this.#turn?.pathsByChange.get(id) ?? [],
    };
    this.#rpc = new JsonRpcClient(channel, {
      notification: (method, params) => this.#receive(method, params),
      request: (method, params, id) => answerRequest(method, params, String(id), approver),
    });
  }

  async handshake(): Promise<void> {
    const clientInfo = { name: 'errand', version: manifest.version };
    await this.#rpc.call('initialize', { clientInfo, capabilities: { experimentalApi: true } });
    this.#rpc.notify('initialized');
    const [config] = await Promise.all([readConfig(this.#context, this.#rpc), this.#checkLogin()]);
    const sandbox = await sandboxFor(this.#context, this.#rpc, config);
    this.#hasSandbox = sandbox !== undefined;
    // A rule that errand has not found, such as an organisation's, asks under the policy that allows escalation.
    this.#mayHideEscalation = mustStayInSandbox(this.#context, sandbox) && !this.#launch.hasPromptRules;
    // Which notes Codex lacks depends on its settings, so the instructions are complete only now.
    const notes = await notesFor(this.#context, this.#launch, config);
    const context = { ...this.#context, instructions: paragraphs(notes, this.#context.instructions) };
    this.#conversation = new ProgramConversation(context);
    const settings = threadSettings(context, this.#launch, config, sandbox);
    const opened = (await this.#resume(settings)) ?? (await this.#start(settings));
    this.#threadId = textAt(opened, 'thread.id');
    this.#transcript.path = textAt(opened, 'thread.path') || undefined;
    this.#meter.model = textAt(opened, 'model') || undefined;
    const effort = await prepareModel(context, this.#rpc, { name: textAt(opened, 'model'), userConfig: config });
    this.#turnSettings = turnSettings(opened, effort);
  }

  async turn(prompt: string, reporter: TurnReporter): Promise<TurnEnd> {
    const { text, images } = this.#conversation.composePrompt(prompt);
    const input = [{ type: 'text', text }, ...images.map((image) => ({ type: 'image', url: dataUrlOf(image) }))];
    reporter.inOwnSandbox = this.#hasSandbox;
    this.#reporter = reporter;
    const end = await new Promise<TurnEnd>((finish, reject) => {
      this.#turn = new CodexTurn(this.#context.agent, reporter, this.#limits, finish);
      this.#turnStarted = this.#rpc.call('turn/start', { threadId: this.#threadId, input, ...this.#turnSettings });
      this.#turnStarted.then(
        () => this.#conversation.save(this.#threadId, { effort: effortOf(this.#context) }),
        reject,
      );
    }).finally(() => {
      this.#turn = undefined;
    });
    this.#conversation.noteTurnEnd(end);
    await this.#transcript.read();
    if (end.type !== 'failure' || !end.quota || end.quota.resetsAt) return end;
    await this.#limits.refresh(this.#rpc);
    return { ...end, quota: { resetsAt: this.#limits.resetsAt } };
  }

  transcriptSize(): Promise<number> {
    return this.#transcript.read();
  }

  async steer(text: string): Promise<boolean> {
    await this.#turnStarted;
    if (!this.#turn) return false;
    const clientUserMessageId = randomUUID();
    const delivered = this.#turn.steerDelivered(clientUserMessageId);
    await this.#addToTurn(text, clientUserMessageId);
    await delivered;
    return true;
  }

  /** Resolves once Codex has queued the message for its next request to the model. */
  async #addToTurn(text: string, clientUserMessageId: string): Promise<void> {
    const expectedTurnId = textAt(await this.#turnStarted, 'turn.id');
    const input = [{ type: 'text', text }];
    await this.#rpc.call('turn/steer', { threadId: this.#threadId, expectedTurnId, clientUserMessageId, input });
  }

  async #checkLogin(): Promise<void> {
    const { agent } = this.#context;
    if (agent.base_url || this.#launch.env?.[KEY_VARIABLE]) return;
    const status = await this.#rpc.call('account/read', {}).catch(() => undefined);
    if (at(status, 'requiresOpenaiAuth') === true && !at(status, 'account')) {
      throw new Error(loginProblem(agent, 'it has no login', LOGIN_ADVICE));
    }
  }

  /** Sends no `cwd`, because Codex would then mark that folder as trusted in the user's settings. */
  async #start(settings: object): Promise<unknown> {
    const opened = await this.#rpc.call('thread/start', settings);
    this.#conversation.markInstructionsSent();
    return opened;
  }

  async #resume(settings: object): Promise<unknown> {
    const threadId = this.#conversation.earlierId;
    if (!threadId) return undefined;
    try {
      return await this.#rpc.call('thread/resume', {
        ...settings,
        threadId,
        cwd: this.#context.folder,
        excludeTurns: true,
      });
    } catch (error) {
      if (!(error instanceof JsonRpcError && THREAD_LOST.test(error.message))) throw error;
      this.#conversation.markLost(error.message);
      return undefined;
    }
  }

  #receive(method: string, params: unknown): void {
    const threadId = textAt(params, 'threadId') || this.#threadId;
    // Codex sends the usage once a response's calls have ended, and some of those are only in its transcript.
    if (method === 'thread/tokenUsage/updated') void this.#transcript.read();
    if (method === 'turn/started') this.#turnIds.add(textAt(params, 'turn.id'));
    else if (method === 'thread/tokenUsage/updated') this.#countUsage(threadId, params);
    else if (method === 'account/rateLimits/updated') this.#limits.update(at(params, 'rateLimits'));
    else if (method === 'mcpServer/startupStatus/updated') this.#onServerStatus(params);
    else if (method === 'serverRequest/resolved') this.#policy.withdraw(String(at(params, 'requestId')));
    else this.#turn?.receive(method, params, threadId !== this.#threadId);
  }

  /** Warns only of the servers that errand adds. The user's own may be off for a reason. */
  #onServerStatus(params: unknown): void {
    const { agent, emit } = this.#context;
    const name = textAt(params, 'name');
    const isAdded = name === ERRAND_SERVER || Object.hasOwn(agent.mcp_servers ?? {}, name);
    if (!isAdded || textAt(params, 'status') !== 'failed') return;
    const loss = name === ERRAND_SERVER ? ', so it could neither delegate nor ask' : '';
    const why = oneLine(textAt(params, 'error'), 200);
    emit({ type: 'warning', text: `${agent.name} did not start the MCP server "${name}"${loss}: ${why}` });
  }

  /** `total` includes the conversation's earlier tasks, so it is used only to recognise a repeated notification. */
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
