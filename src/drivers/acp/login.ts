import type { AuthenticateRequest } from '@agentclientprotocol/sdk';
import { messageOf } from '../../core/errors.ts';
import type { Agent } from '../../core/settings.ts';
import { oneLine } from '../../core/text.ts';
import { listAt, textAt } from '../shared/fields.ts';
import { type JsonRpcClient, JsonRpcError } from '../shared/json-lines.ts';
import type { Dialect } from './dialects/dialect.ts';
import { dialectOf } from './dialects/index.ts';

/** ACP's error code for an agent that needs a login. */
const AUTH_REQUIRED = -32000;
const NO_PROVIDER = /no (llm|inference) provider|api.key/i;

/**
 * ACP's login step. errand never picks a method itself, because one may open a browser or replace a stored login. It
 * uses only the one that the agent's entry names, and only when the agent asks for a login.
 */
export class AcpLogin {
  readonly #agent: Agent;
  readonly #rpc: JsonRpcClient;
  #isForbidden: boolean;
  #methods: { id: string; name: string }[] = [];
  #hasTried = false;

  constructor(agent: Agent, rpc: JsonRpcClient, dialect: Dialect) {
    this.#agent = agent;
    this.#rpc = rpc;
    this.#isForbidden = dialect.forbidsAuthenticate ?? false;
  }

  /** Reads the ways to log in from the response to `initialize`. */
  readOffer(initialized: unknown): void {
    // An entry with no preset may run Gemini CLI all the same.
    const preset = textAt(initialized, 'agentInfo.name').replace(/-cli$/, '');
    this.#isForbidden ||= dialectOf(preset).forbidsAuthenticate ?? false;
    if (this.#isForbidden) return;
    // A `terminal` method is a command for a person to run, and must not be sent to `authenticate`.
    this.#methods = listAt(initialized, 'authMethods')
      .filter((method) => textAt(method, 'id') && textAt(method, 'type') !== 'terminal')
      .map((method) => ({ id: textAt(method, 'id'), name: textAt(method, 'name') }));
  }

  /** Makes a request. If the agent answers that it needs a login, logs in and makes the request once more. */
  async whenAsked<T>(request: () => Promise<T>): Promise<T> {
    try {
      return await request();
    } catch (error) {
      const method = this.#methods.find(({ id }) => id === this.#agent.auth_method);
      if (!method || this.#hasTried || !(error instanceof JsonRpcError && error.code === AUTH_REQUIRED)) throw error;
      this.#hasTried = true;
      await this.#rpc.call('authenticate', { methodId: method.id } satisfies AuthenticateRequest).catch((failure) => {
        const message = `authentication by "${method.id}" failed: ${messageOf(failure)}`;
        throw new JsonRpcError({ code: AUTH_REQUIRED, message });
      });
      return request();
    }
  }

  /** What to tell the user about `auth_method` when a login has failed. It is empty if that key cannot help. */
  get advice(): string {
    const named = this.#agent.auth_method;
    if (this.#isForbidden) return named ? "auth_method is not used, because it would erase this agent's login." : '';
    const offered = this.#methods.map(({ id, name }) => oneLine(name ? `${id} (${name})` : id, 100)).join(', ');
    if (!named) return offered && `Or set auth_method in its entry to one of: ${offered}.`;
    if (this.#methods.some(({ id }) => id === named)) return `Its values for auth_method are: ${offered}.`;
    return `It has no auth_method "${named}". It offers: ${offered || 'none'}.`;
  }
}

export function isLoginFailure(error: unknown): boolean {
  return error instanceof JsonRpcError && (error.code === AUTH_REQUIRED || NO_PROVIDER.test(error.message));
}
