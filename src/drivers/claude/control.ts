import type { DriverContext } from '../../core/driver.ts';
import { at, listAt, textAt } from '../shared/fields.ts';
import type { Link } from '../shared/link.ts';
import { type Action, Policy } from '../shared/policy.ts';
import { effectOf, isShell, pathsIn } from './tools.ts';

/** The requests that pass both ways beside Claude Code's conversation: set-up, hooks and approvals. */
export class Control {
  readonly #context: DriverContext;
  readonly #link: Link;
  readonly #policy: Policy;
  readonly #pending = new Map<string, (response: unknown) => void>();

  constructor(context: DriverContext, link: Link) {
    this.#context = context;
    this.#link = link;
    this.#policy = new Policy(context);
  }

  /** The hook sees every tool call, also those that the user's own rules would allow without asking. */
  initialize(appendSystemPrompt: string): Promise<unknown> {
    const hooked = this.#context.spec.settings.access !== 'full';
    const hooks = hooked ? { PreToolUse: [{ hookCallbackIds: ['access'] }] } : undefined;
    return this.#request({ subtype: 'initialize', appendSystemPrompt, hooks });
  }

  onResponse(message: unknown): void {
    this.#pending.get(textAt(message, 'response.request_id'))?.(at(message, 'response'));
  }

  async onRequest(message: unknown): Promise<void> {
    const response = await this.#answer(at(message, 'request'));
    const outcome = response ? { subtype: 'success', response } : { subtype: 'error', error: 'Not supported' };
    this.#link.send({ type: 'control_response', response: { request_id: at(message, 'request_id'), ...outcome } });
  }

  async #request(request: object): Promise<unknown> {
    const id = `errand-${this.#pending.size}`;
    this.#link.send({ type: 'control_request', request_id: id, request });
    const response = await new Promise((resolve) => this.#pending.set(id, resolve));
    if (textAt(response, 'subtype') === 'error') throw new Error(textAt(response, 'error'));
    return at(response, 'response');
  }

  async #answer(request: unknown): Promise<object | undefined> {
    switch (textAt(request, 'subtype')) {
      case 'hook_callback': {
        const refusal = await this.#judge(textAt(request, 'input.tool_name'), at(request, 'input.tool_input'));
        // With no decision, the user's own rules still have their say.
        if (!refusal) return {};
        const denial = { hookEventName: 'PreToolUse', permissionDecision: 'deny', permissionDecisionReason: refusal };
        return { hookSpecificOutput: denial };
      }
      case 'can_use_tool': {
        const input = at(request, 'input');
        const refusal = await this.#judge(textAt(request, 'tool_name'), input);
        return refusal ? { behavior: 'deny', message: refusal } : { behavior: 'allow', updatedInput: input };
      }
      case 'elicitation':
        return { action: 'decline' };
      default:
        return undefined;
    }
  }

  async #judge(tool: string, input: unknown): Promise<string | undefined> {
    return this.#policy.judge(await this.#actionOf(tool, input));
  }

  async #actionOf(name: string, input: unknown): Promise<Action> {
    const effect = effectOf(name);
    if (effect !== 'any') return { kind: effect === 'paths' ? 'write' : 'read', paths: pathsIn(input) };
    if (isShell(name)) return { kind: 'command', command: textAt(input, 'command') };
    const matters = this.#context.spec.settings.access === 'read' && name.startsWith('mcp__');
    return { kind: 'tool', name, readOnly: matters && (await this.#readOnlyTools()).includes(name) };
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
