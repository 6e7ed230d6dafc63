import type {
  InitializeRequest,
  LoadSessionRequest,
  NewSessionRequest,
  SetSessionConfigOptionRequest,
  SetSessionModeRequest,
} from '@agentclientprotocol/sdk';
import manifest from '../../../package.json' with { type: 'json' };
import type { DriverContext } from '../../core/driver.ts';
import { messageOf } from '../../core/errors.ts';
import { at, listAt, textAt, textsOf } from '../shared/fields.ts';
import { cannotSeeImages } from '../shared/images.ts';
import { INTERNAL_ERROR, type JsonRpcClient, JsonRpcError } from '../shared/json-lines.ts';
import type { ProgramConversation } from '../shared/program-conversation.ts';
import { loginProblem } from '../shared/provider-failure.ts';
import type { AcpLaunch, Dialect } from './dialects/dialect.ts';
import { chooseEffort } from './effort.ts';
import { AcpLogin, isLoginFailure } from './login.ts';
import { serversFor } from './servers.ts';

interface Handshake {
  context: DriverContext;
  rpc: JsonRpcClient;
  dialect: Dialect;
  launch: AcpLaunch;
  conversation: ProgramConversation;
}

interface Opened {
  id: string;
  /** The agent's response to the request that opened the session. */
  response: unknown;
}

interface ReadySession {
  id: string;
  login: AcpLogin;
  /** The model, if the agent has an option for it. */
  model: string;
  /** What a later task needs in order to put the session back as errand's tasks use it. */
  toRestore: { mode: string; usualEffort?: string };
}

/** Opens the earlier session or a new one, and logs in first if the agent asks for that. */
export async function openSession(handshake: Handshake): Promise<ReadySession> {
  const { context, rpc, dialect, launch } = handshake;
  const login = new AcpLogin(context.agent, rpc, dialect);
  try {
    const clientInfo = { name: 'errand', version: manifest.version };
    const request: InitializeRequest = { protocolVersion: 1, clientCapabilities: {}, clientInfo };
    const initialized = await rpc.call('initialize', request);
    login.readOffer(initialized);
    const capabilities = at(initialized, 'agentCapabilities');
    if (context.spec.images && at(capabilities, 'promptCapabilities.image') !== true) {
      throw cannotSeeImages('it', 'it takes only text.');
    }
    const setup = { cwd: context.folder, mcpServers: serversFor(context, capabilities) };
    const { id, response } = await login.whenAsked(
      async () => (await reopen(handshake, capabilities, setup)) ?? (await create(handshake, setup)),
    );
    const mode = await restoreMode(handshake, id, response);
    const model = dialect.sessionModel?.(context);
    // Which options there are depends on the model.
    const chosen = model && (await chooseModel(rpc, id, model, response));
    const options = listAt(at(chosen, 'configOptions') ? chosen : response, 'configOptions');
    if (model && dialect.modelDropsServers && setup.mcpServers.length > 0) {
      await rpc.call('session/load', { sessionId: id, ...setup } satisfies LoadSessionRequest);
    }
    const usualEffort = launch.handlesEffort ? undefined : await chooseEffort(context, rpc, { sessionId: id, options });
    return { id, login, model: textAt(modelOption(options), 'currentValue'), toRestore: { mode, usualEffort } };
  } catch (error) {
    if (!isLoginFailure(error)) throw new Error(`${context.agent.name}: ${messageOf(error)}`);
    const problem = loginProblem(context.agent, messageOf(error), dialect.loginAdvice);
    throw new Error(`${problem} ${login.advice}`.trim());
  }
}

/** Reopens the earlier session. Returns `undefined` if there is none, or if the agent has lost it. */
async function reopen(
  { rpc, dialect, launch, conversation }: Handshake,
  capabilities: unknown,
  setup: NewSessionRequest,
): Promise<Opened | undefined> {
  const id = conversation.earlierId;
  if (!id) return undefined;
  const request: LoadSessionRequest = { sessionId: id, ...setup };
  // `session/resume` is preferred, because `session/load` sends the whole history again.
  const resumes = at(capabilities, 'sessionCapabilities.resume') && !dialect.hidesLostSessions;
  const load = () => withOneRetry(() => rpc.call(resumes ? 'session/resume' : 'session/load', request));
  try {
    if (!resumes && !at(capabilities, 'loadSession')) throw new Error('it cannot load a session');
    const response = await (launch.loadSession?.(id, load) ?? load());
    if (dialect.hidesLostSessions && !at(response, 'modes')) throw new Error(`it has no session ${id}`);
    return { id, response };
  } catch (error) {
    if (isLoginFailure(error)) throw error;
    conversation.markLost(messageOf(error));
    return undefined;
  }
}

async function create({ rpc, launch }: Handshake, setup: NewSessionRequest): Promise<Opened> {
  if (launch.createSession) {
    const load = (sessionId: string) => rpc.call('session/load', { sessionId, ...setup } satisfies LoadSessionRequest);
    return { id: await launch.createSession(load), response: undefined };
  }
  const response = await withOneRetry(() => rpc.call('session/new', setup));
  return { id: textAt(response, 'sessionId'), response };
}

/** On a busy machine, OpenCode now and then fails to open a session with an internal error that names no cause. */
async function withOneRetry(request: () => Promise<unknown>): Promise<unknown> {
  try {
    return await request();
  } catch (error) {
    if (error instanceof JsonRpcError && error.code === INTERNAL_ERROR) return request();
    throw error;
  }
}

/**
 * Gives the mode in which errand's tasks use this session, and puts the session back in it. A person who attached may
 * have left it in another, such as one that only plans or one that never asks.
 */
async function restoreMode({ context, rpc, conversation }: Handshake, sessionId: string, opened: unknown) {
  const option = listAt(opened, 'configOptions').find((one) => textAt(one, 'category') === 'mode');
  const current = textAt(option, 'currentValue') || textAt(opened, 'modes.currentModeId');
  const modeId = (conversation.earlierId && textAt(context.session, 'mode')) || current;
  const offered = [
    ...textsOf(listAt(option, 'options'), 'value'),
    ...textsOf(listAt(opened, 'modes.availableModes'), 'id'),
  ];
  if (modeId === current || !offered.includes(modeId)) return current;
  await rpc.call('session/set_mode', { sessionId, modeId } satisfies SetSessionModeRequest);
  return modeId;
}

function modelOption(options: unknown[]): unknown {
  return options.find((one) => textAt(one, 'category') === 'model');
}

async function chooseModel(rpc: JsonRpcClient, sessionId: string, model: string, opened: unknown): Promise<unknown> {
  const option = modelOption(listAt(opened, 'configOptions'));
  try {
    if (option) {
      const request: SetSessionConfigOptionRequest = { sessionId, configId: textAt(option, 'id'), value: model };
      return await rpc.call('session/set_config_option', request);
    }
    // An agent with no option for the model uses this older method, which the SDK does not describe.
    return await rpc.call('session/set_model', { sessionId, modelId: model });
  } catch (error) {
    throw new Error(`it would not take the model "${model}": ${messageOf(error)}`);
  }
}
