import { randomUUID } from 'node:crypto';
import manifest from '../../../package.json' with { type: 'json' };
import type { DriverContext, Session, TurnEnd } from '../../core/driver.ts';
import { AccessPolicy, type Action } from '../shared/access-policy.ts';
import { at, numberAt, textAt } from '../shared/fields.ts';
import { type JsonLineChannel, JsonRpcClient, JsonRpcError } from '../shared/json-lines.ts';
import { ProgramConversation } from '../shared/program-conversation.ts';
import { openProgram, type ProgramLaunch, type ProgramProtocol } from '../shared/program-session.ts';
import { loginProblem } from '../shared/provider-failure.ts';
import { countWork } from '../shared/transcript-file.ts';
import type { TurnReporter } from '../shared/turn-reporter.ts';
import { UsageMeter } from '../shared/usage.ts';
import { codexLaunch, KEY_VARIABLE, threadSettings } from './settings.ts';
import { CodexTurn, LOGIN_ADVICE } from './turn.ts';

const THREAD_LOST = /no rollout found|thread not found|invalid (thread|session) id|is archived/i;

export async function openCodex(context: DriverContext): Promise<Session> {
  const launch = await codexLaunch(context);
  return openProgram(context, launch, (channel) => new CodexProtocol(context, launch, channel));
}

class CodexProtocol implements ProgramProtocol {
  readonly transcriptSize = countWork(async () => this.#transcriptPath, isWork);
  readonly #context: DriverContext;
  readonly #launch: ProgramLaunch;
  readonly #rpc: JsonRpcClient;
  readonly #conversation: ProgramConversation;
  readonly #meter: UsageMeter;
  /**
   * The ids of the turns that began in this process. After a resume, Codex repeats an earlier turn's usage, which must
   * not count.
   */
  readonly #turnIds = new Set<string>();
  readonly #tokensByThread = new Map<string, number | undefined>();
  #threadId = '';
  #transcriptPath: string | undefined;
  #turn: CodexTurn | undefined;
  #turnStarted: Promise<unknown> | undefined;

  constructor(context: DriverContext, launch: ProgramLaunch, channel: JsonLineChannel) {
    this.#context = context;
    this.#launch = launch;
    this.#conversation = new ProgramConversation(context);
    this.#meter = new UsageMeter(context.emit);
    const approver = {
      policy: new AccessPolicy(context),
      pathsOf: (id: string) => this.#turn?.pathsByChange.get(id) ?? [],
    };
    this.#rpc = new JsonRpcClient(channel, {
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
    this.#transcriptPath = textAt(opened, 'thread.path') || undefined;
    this.#meter.model = textAt(opened, 'model') || undefined;
  }

  async turn(prompt: string, reporter: TurnReporter): Promise<TurnEnd> {
    const input = [{ type: 'text', text: this.#conversation.composePrompt(prompt) }];
    try {
      return await new Promise<TurnEnd>((finish, reject) => {
        this.#turn = new CodexTurn(this.#context.agent, reporter, finish);
        this.#turnStarted = this.#rpc.call('turn/start', { threadId: this.#threadId, input });
        this.#turnStarted.then(() => this.#conversation.save(this.#threadId), reject);
      });
    } finally {
      this.#turn = undefined;
    }
  }

  async steer(text: string): Promise<boolean> {
    const expectedTurnId = textAt(await this.#turnStarted, 'turn.id');
    if (!this.#turn) return false;
    const clientUserMessageId = randomUUID();
    const delivered = this.#turn.steerDelivered(clientUserMessageId);
    const input = [{ type: 'text', text }];
    await this.#rpc.call('turn/steer', { threadId: this.#threadId, expectedTurnId, clientUserMessageId, input });
    await delivered;
    return true;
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
    if (method === 'turn/started') this.#turnIds.add(textAt(params, 'turn.id'));
    else if (method === 'thread/tokenUsage/updated') this.#countUsage(threadId, params);
    else this.#turn?.receive(method, params, threadId !== this.#threadId);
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

function isWork(entry: unknown): boolean {
  return textAt(entry, 'type') === 'response_item' && !['user', 'developer'].includes(textAt(entry, 'payload.role'));
}

/**
 * Answers a request from Codex. Codex needs no approval for a command inside its sandbox, so a request to run a command
 * is a request to leave the sandbox. `pathsOf` returns the files of a change, given the id of its item.
 */
async function answerRequest(
  method: string,
  params: unknown,
  { policy, pathsOf }: { policy: AccessPolicy; pathsOf(itemId: string): string[] },
): Promise<object | undefined> {
  const allows = async (action: Action) => (await policy.refusalFor(action)) === undefined;
  const decide = async (action: Action) => ({ decision: (await allows(action)) ? 'accept' : 'decline' });
  const leaveSandbox: Action = { kind: 'leave_sandbox', what: textAt(params, 'command') || textAt(params, 'reason') };

  switch (method) {
    case 'item/commandExecution/requestApproval':
      return decide(leaveSandbox);
    case 'item/fileChange/requestApproval': {
      const paths = pathsOf(textAt(params, 'itemId'));
      return decide(paths.length > 0 ? { kind: 'write', paths } : leaveSandbox);
    }
    case 'item/permissions/requestApproval':
      await policy.refusalFor(leaveSandbox);
      return { permissions: {}, scope: 'turn' };
    case 'mcpServer/elicitation/request': {
      // Codex asks only about tools that are not read-only. Any other elicitation is a question for a person.
      const name = `mcp__${textAt(params, 'serverName')}__${textAt(params, '_meta.tool_name')}`;
      const isApproval = textAt(params, '_meta.codex_approval_kind') === 'mcp_tool_call';
      const accepted = isApproval && (await allows({ kind: 'tool', name, readOnly: false }));
      return accepted ? { action: 'accept', content: {} } : { action: 'decline', content: null };
    }
    case 'item/tool/requestUserInput':
      return { answers: {} };
    default:
      return undefined;
  }
}
