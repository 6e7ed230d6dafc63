import type { DriverContext } from '../../core/driver.ts';
import { AccessPolicy, type Action } from '../shared/access-policy.ts';
import { at, listAt, textAt } from '../shared/fields.ts';
import type { JsonLineChannel } from '../shared/json-lines.ts';
import { effectOf, isShell, pathsIn } from './tools.ts';

/** Handles the control requests that errand and Claude Code send each other for set-up, hooks and approvals. */
export class ClaudeControlChannel {
  readonly #context: DriverContext;
  readonly #channel: JsonLineChannel;
  readonly #policy: AccessPolicy;
  readonly #pending = new Map<string, (response: unknown) => void>();

  constructor(context: DriverContext, channel: JsonLineChannel) {
    this.#context = context;
    this.#channel = channel;
    this.#policy = new AccessPolicy(context);
  }

  /**
   * Installs a hook, which sees every tool call. Approvals alone would miss the calls that the user's own rules allow.
   */
  initialize(appendSystemPrompt: string): Promise<unknown> {
    const isRestricted = this.#context.spec.settings.access !== 'full';
    const hooks = isRestricted ? { PreToolUse: [{ hookCallbackIds: ['access'] }] } : undefined;
    return this.#request({ subtype: 'initialize', appendSystemPrompt, hooks });
  }

  onResponse(message: unknown): void {
    this.#pending.get(textAt(message, 'response.request_id'))?.(at(message, 'response'));
  }

  async onRequest(message: unknown): Promise<void> {
    const response = await this.#answer(at(message, 'request'));
    const outcome = response ? { subtype: 'success', response } : { subtype: 'error', error: 'Not supported' };
    this.#channel.send({ type: 'control_response', response: { request_id: at(message, 'request_id'), ...outcome } });
  }

  async #request(request: object): Promise<unknown> {
    const id = `errand-${this.#pending.size}`;
    this.#channel.send({ type: 'control_request', request_id: id, request });
    const response = await new Promise((resolve) => this.#pending.set(id, resolve));
    if (textAt(response, 'subtype') === 'error') throw new Error(textAt(response, 'error'));
    return at(response, 'response');
  }

  async #answer(request: unknown): Promise<object | undefined> {
    switch (textAt(request, 'subtype')) {
      case 'hook_callback': {
        const refusal = await this.#refusalFor(textAt(request, 'input.tool_name'), at(request, 'input.tool_input'));
        // An empty response makes no decision, so the user's own rules still apply.
        if (!refusal) return {};
        const denial = { hookEventName: 'PreToolUse', permissionDecision: 'deny', permissionDecisionReason: refusal };
        return { hookSpecificOutput: denial };
      }
      case 'can_use_tool': {
        const input = at(request, 'input');
        const refusal = await this.#refusalFor(textAt(request, 'tool_name'), input);
        return refusal ? { behavior: 'deny', message: refusal } : { behavior: 'allow', updatedInput: input };
      }
      case 'elicitation':
        return { action: 'decline' };
      default:
        return undefined;
    }
  }

  async #refusalFor(tool: string, input: unknown): Promise<string | undefined> {
    return this.#policy.refusalFor(await this.#actionOf(tool, input));
  }

  async #actionOf(name: string, input: unknown): Promise<Action> {
    const effect = effectOf(name);
    if (effect !== 'any') return { kind: effect === 'paths' ? 'write' : 'read', paths: pathsIn(input) };
    if (isShell(name)) return { kind: 'command', command: textAt(input, 'command') };
    const mustAskServer = this.#context.spec.settings.access === 'read' && name.startsWith('mcp__');
    return { kind: 'tool', name, readOnly: mustAskServer && (await this.#readOnlyTools()).includes(name) };
  }

  async #readOnlyTools(): Promise<string[]> {
    const status = await this.#request({ subtype: 'mcp_status' }).catch(() => undefined);
    return listAt(status, 'mcpServers').flatMap((server) =>
      listAt(server, 'tools')
        .filter((tool) => at(tool, 'annotations.readOnly') === true)
        .map((tool) => `mcp__${textAt(server, 'name')}__${textAt(tool, 'name')}`.replace(/[^\w-]/g, '_')),
    );
  }
}
