import manifest from '../../../package.json' with { type: 'json' };
import type { DriverContext } from '../../core/driver.ts';
import { messageOf } from '../../core/errors.ts';
import { findProgram } from '../../processes/programs.ts';
import type { Continuity } from '../shared/continuity.ts';
import { at, listAt, textAt } from '../shared/fields.ts';
import { type JsonRpc, RpcError } from '../shared/json-rpc.ts';
import { loginProblem } from '../shared/provider-failure.ts';
import { addedServers } from '../shared/servers.ts';
import type { Dialect } from './dialect.ts';

const AUTH_REQUIRED = -32000;
const NO_PROVIDER = /no (llm|inference) provider|api.key/i;

interface Parties {
  context: DriverContext;
  rpc: JsonRpc;
  dialect: Dialect;
  continuity: Continuity;
}

/** Opens the earlier session or a new one, and returns its id. */
export async function openSession(parties: Parties): Promise<string> {
  const { context, rpc, dialect } = parties;
  try {
    const clientInfo = { name: 'errand', version: manifest.version };
    const hello = await rpc.call('initialize', { protocolVersion: 1, clientCapabilities: {}, clientInfo });
    const abilities = at(hello, 'agentCapabilities');
    const place = { cwd: context.folder, mcpServers: serversFor(context, abilities) };
    const opened = (await reopen(parties, abilities, place)) ?? (await rpc.call('session/new', place));
    const sessionId = parties.continuity.earlierId ?? textAt(opened, 'sessionId');
    const model = dialect.sessionModel?.(context);
    if (model) await chooseModel(rpc, sessionId, model, opened);
    return sessionId;
  } catch (error) {
    if (!isLoginFailure(error)) throw new Error(`${context.agent.name}: ${messageOf(error)}`);
    throw new Error(loginProblem(context.agent, messageOf(error), dialect.login));
  }
}

async function reopen({ rpc, dialect, continuity }: Parties, abilities: unknown, place: object): Promise<unknown> {
  const sessionId = continuity.earlierId;
  if (!sessionId) return undefined;
  // `load` sends the whole history again, and `resume` does not.
  const resumes = at(abilities, 'sessionCapabilities.resume') && !dialect.hidesLostSessions;
  try {
    if (!resumes && !at(abilities, 'loadSession')) throw new Error('it cannot load a session');
    const opened = await rpc.call(resumes ? 'session/resume' : 'session/load', { sessionId, ...place });
    if (dialect.hidesLostSessions && !at(opened, 'modes')) throw new Error(`it has no session ${sessionId}`);
    return opened ?? {};
  } catch (error) {
    if (isLoginFailure(error)) throw error;
    continuity.lose(messageOf(error));
    return undefined;
  }
}

async function chooseModel(rpc: JsonRpc, sessionId: string, model: string, opened: unknown): Promise<void> {
  const option = listAt(opened, 'configOptions').find((one) => textAt(one, 'category') === 'model');
  const request = option
    ? rpc.call('session/set_config_option', { sessionId, configId: textAt(option, 'id'), value: model })
    : rpc.call('session/set_model', { sessionId, modelId: model });
  await request.catch((error: unknown) => {
    throw new Error(`it would not take the model "${model}": ${messageOf(error)}`);
  });
}

function serversFor(context: DriverContext, abilities: unknown): object[] {
  const pairs = (values = {}) => Object.entries(values).map(([name, value]) => ({ name, value }));
  return addedServers(context).flatMap(([name, server]): object[] => {
    if ('command' in server) {
      const [program = '', ...args] = server.command;
      const command = findProgram(program, { env: context.env, cwd: context.folder }) ?? program;
      return [{ name, command, args, env: pairs(server.env) }];
    }
    if (at(abilities, 'mcpCapabilities.http'))
      return [{ type: 'http', name, url: server.url, headers: pairs(server.headers) }];
    const text = `The MCP server "${name}" was left out: ${context.agent.name} takes none over HTTP.`;
    context.emit({ type: 'warning', text });
    return [];
  });
}

function isLoginFailure(error: unknown): boolean {
  return error instanceof RpcError && (error.code === AUTH_REQUIRED || NO_PROVIDER.test(error.message));
}
