import type {
  ClientNotificationMethod,
  ClientRequestMethod,
  InitializeRequest,
  LoadSessionRequest,
  McpServer,
  NewSessionRequest,
  PermissionOptionKind,
  RequestPermissionResponse,
  SetSessionConfigOptionRequest,
} from '@agentclientprotocol/sdk';
import manifest from '../../../package.json' with { type: 'json' };
import type { DriverContext, Session, TurnEnd } from '../../core/driver.ts';
import { messageOf } from '../../core/errors.ts';
import { findProgram } from '../../processes/programs.ts';
import { AccessPolicy, type Action } from '../shared/access-policy.ts';
import { at, listAt, textAt } from '../shared/fields.ts';
import { type JsonLineChannel, JsonRpcClient, JsonRpcError } from '../shared/json-lines.ts';
import { addedServers } from '../shared/launch-settings.ts';
import { ProgramConversation } from '../shared/program-conversation.ts';
import { openProgram, type ProgramProtocol } from '../shared/program-session.ts';
import { loginProblem } from '../shared/provider-failure.ts';
import type { TurnReporter } from '../shared/turn-reporter.ts';
import type { Dialect } from './dialects/dialect.ts';
import { dialectOf } from './dialects/index.ts';
import { AcpTurn, type OpenSession, updateKindOf } from './turn.ts';
import { AcpUsageTracker } from './usage.ts';

const SESSION_UPDATE: ClientNotificationMethod = 'session/update';
const REQUEST_PERMISSION: ClientRequestMethod = 'session/request_permission';
/** ACP's error code for an agent that needs a login. */
const AUTH_REQUIRED = -32000;
const NO_PROVIDER = /no (llm|inference) provider|api.key/i;

export async function openAcp(context: DriverContext): Promise<Session> {
  const dialect = dialectOf(context.agent.preset);
  return openProgram(context, await dialect.launch(context), (channel) => new AcpProtocol(context, dialect, channel));
}

/**
 * Speaks ACP with one agent. What errand sends is checked against the ACP SDK's types. What the agent sends is
 * `unknown`, and is read field by field, because agents stray from the schema.
 */
class AcpProtocol implements ProgramProtocol {
  readonly #context: DriverContext;
  readonly #dialect: Dialect;
  readonly #rpc: JsonRpcClient;
  readonly #policy: AccessPolicy;
  readonly #conversation: ProgramConversation;
  #session: OpenSession | undefined;
  #turn: AcpTurn | undefined;
  /** True if the task has `read` access and nothing enforces it, unless the agent chooses to ask for permission. */
  #reliesOnAsking = false;
  #endEarly: (end: TurnEnd) => void = () => {};

  constructor(context: DriverContext, dialect: Dialect, channel: JsonLineChannel) {
    this.#context = context;
    this.#dialect = dialect;
    this.#policy = new AccessPolicy(context);
    this.#conversation = new ProgramConversation(context);
    this.#rpc = new JsonRpcClient(channel, {
      notification: (method, params) => method === SESSION_UPDATE && this.#onUpdate(params),
      request: async (method, params) => (method === REQUEST_PERMISSION ? this.#onPermission(params) : undefined),
    });
  }

  async handshake(): Promise<void> {
    const context = this.#context;
    const rpc = this.#rpc;
    const dialect = this.#dialect;
    const conversation = this.#conversation;
    const id = await openSession({ context, rpc, dialect, conversation });
    const usage = await AcpUsageTracker.open(
      context,
      dialect.recordReader?.(context, id),
      conversation.earlierId !== undefined,
    );
    this.#session = { id, agent: context.agent, rpc, dialect, usage };
    this.#reliesOnAsking =
      context.spec.settings.access === 'read' && !dialect.asksFirst && !(await context.processes.canConfine());
  }

  async turn(prompt: string, reporter: TurnReporter): Promise<TurnEnd> {
    if (!this.#session) throw new Error('it has no session');
    const turn = new AcpTurn(this.#session, reporter);
    this.#turn = turn;
    try {
      return await new Promise<TurnEnd>((finish, reject) => {
        this.#endEarly = finish;
        turn.run(this.#conversation.composePrompt(prompt)).then(finish, reject);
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
    return (await this.#session?.usage.readRecord())?.size ?? 0;
  }

  /** Updates that arrive outside a turn only replay the history of a loaded session, so they are ignored. */
  #onUpdate(params: unknown): void {
    if (!this.#session || !this.#turn) return;
    const { id, usage } = this.#session;
    const update = at(params, 'update');
    const kind = updateKindOf(update);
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
    const unapprovedTool = turn.tools.update(update);
    turn.cancelIfSteerWaits();
    if (!unapprovedTool || !this.#reliesOnAsking) return;
    const { name } = this.#context.agent;
    const error = `${name} used ${unapprovedTool} without asking, and no sandbox holds it to read access. It needs access: write.`;
    this.#endEarly({ type: 'failure', reason: 'launch_error', error });
  }

  #onPermission(params: unknown): Promise<RequestPermissionResponse> {
    const call = at(params, 'toolCall');
    const action = this.#turn?.tools.actionOf(call) ?? { kind: 'tool', name: textAt(call, 'title'), readOnly: false };
    return answerPermission(params, action, this.#policy);
  }

  #save(): void {
    if (this.#session) this.#conversation.save(this.#session.id, { cost: this.#session.usage.cost });
  }
}

interface HandshakeContext {
  context: DriverContext;
  rpc: JsonRpcClient;
  dialect: Dialect;
  conversation: ProgramConversation;
}

/** Opens the earlier session or a new one, and returns its id. */
async function openSession(handshake: HandshakeContext): Promise<string> {
  const { context, rpc, dialect } = handshake;
  try {
    const clientInfo = { name: 'errand', version: manifest.version };
    const request: InitializeRequest = { protocolVersion: 1, clientCapabilities: {}, clientInfo };
    const capabilities = at(await rpc.call('initialize', request), 'agentCapabilities');
    const setup = { cwd: context.folder, mcpServers: serversFor(context, capabilities) };
    const opened = (await reopen(handshake, capabilities, setup)) ?? (await rpc.call('session/new', setup));
    const sessionId = handshake.conversation.earlierId ?? textAt(opened, 'sessionId');
    const model = dialect.sessionModel?.(context);
    if (model) await chooseModel(rpc, sessionId, model, opened);
    return sessionId;
  } catch (error) {
    if (!isLoginFailure(error)) throw new Error(`${context.agent.name}: ${messageOf(error)}`);
    throw new Error(loginProblem(context.agent, messageOf(error), dialect.loginAdvice));
  }
}

/** Reopens the earlier session. Returns `undefined` if there is none, or if the agent has lost it. */
async function reopen(
  { rpc, dialect, conversation }: HandshakeContext,
  capabilities: unknown,
  setup: NewSessionRequest,
): Promise<unknown> {
  const sessionId = conversation.earlierId;
  if (!sessionId) return undefined;
  const request: LoadSessionRequest = { sessionId, ...setup };
  // `session/resume` is preferred, because `session/load` sends the whole history again.
  const resumes = at(capabilities, 'sessionCapabilities.resume') && !dialect.hidesLostSessions;
  try {
    if (!resumes && !at(capabilities, 'loadSession')) throw new Error('it cannot load a session');
    const opened = await rpc.call(resumes ? 'session/resume' : 'session/load', request);
    if (dialect.hidesLostSessions && !at(opened, 'modes')) throw new Error(`it has no session ${sessionId}`);
    return opened ?? {};
  } catch (error) {
    if (isLoginFailure(error)) throw error;
    conversation.markLost(messageOf(error));
    return undefined;
  }
}

async function chooseModel(rpc: JsonRpcClient, sessionId: string, model: string, opened: unknown): Promise<void> {
  const option = listAt(opened, 'configOptions').find((one) => textAt(one, 'category') === 'model');
  try {
    if (option) {
      const request: SetSessionConfigOptionRequest = { sessionId, configId: textAt(option, 'id'), value: model };
      await rpc.call('session/set_config_option', request);
    } else {
      // An agent with no option for the model uses this older method, which the SDK does not describe.
      await rpc.call('session/set_model', { sessionId, modelId: model });
    }
  } catch (error) {
    throw new Error(`it would not take the model "${model}": ${messageOf(error)}`);
  }
}

function serversFor(context: DriverContext, capabilities: unknown): McpServer[] {
  const pairs = (values: Record<string, string> = {}) =>
    Object.entries(values).map(([name, value]) => ({ name, value }));
  return addedServers(context).flatMap(([name, server]): McpServer[] => {
    if ('command' in server) {
      const [program = '', ...args] = server.command;
      const command = findProgram(program, { env: context.env, cwd: context.folder }) ?? program;
      return [{ name, command, args, env: pairs(server.env) }];
    }
    if (at(capabilities, 'mcpCapabilities.http'))
      return [{ type: 'http', name, url: server.url, headers: pairs(server.headers) }];
    const text = `The MCP server "${name}" was left out: ${context.agent.name} takes none over HTTP.`;
    context.emit({ type: 'warning', text });
    return [];
  });
}

function isLoginFailure(error: unknown): boolean {
  return error instanceof JsonRpcError && (error.code === AUTH_REQUIRED || NO_PROVIDER.test(error.message));
}

/** Answers a request for permission for any session, because an agent's subagents have sessions of their own. */
async function answerPermission(
  params: unknown,
  action: Action,
  policy: AccessPolicy,
): Promise<RequestPermissionResponse> {
  const isAllowed = (await policy.refusalFor(action)) === undefined;
  // The agent may write an "always" answer to the user's settings, so that answer is the last resort.
  const kinds: PermissionOptionKind[] = isAllowed ? ['allow_once', 'allow_always'] : ['reject_once', 'reject_always'];
  for (const kind of kinds) {
    const option = listAt(params, 'options').find((one) => textAt(one, 'kind') === kind);
    if (option) return { outcome: { outcome: 'selected', optionId: textAt(option, 'optionId') } };
  }
  return { outcome: { outcome: 'cancelled' } };
}
