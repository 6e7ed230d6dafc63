import type { DriverContext } from '../../core/driver.ts';
import { AccessPolicy, type Action } from '../shared/access-policy.ts';
import { at, listAt, textAt, textsOf } from '../shared/fields.ts';
import type { JsonLineChannel } from '../shared/json-lines.ts';
import { approvalNeeded } from './ask-rules.ts';
import { PermissionHooks } from './permission-hooks.ts';
import type { ClaudeSettings } from './settings.ts';
import { effectOf, isShell, pathsIn } from './tools.ts';

/** Handles the control requests that errand and Claude Code send each other for set-up, hooks and approvals. */
export class ClaudeControlChannel {
  readonly hooks: PermissionHooks;
  /** The ids of the calls whose refusal is in the outcome. Claude Code reports errand's own refusals back to it. */
  readonly refusedCalls = new Set<string>();
  readonly #context: DriverContext;
  readonly #channel: JsonLineChannel;
  readonly #policy: AccessPolicy;
  readonly #settings: ClaudeSettings;
  readonly #pending = new Map<string, (response: unknown) => void>();
  /** The ids of Claude Code's requests that are still to be answered. */
  readonly #unanswered = new Set<string>();

  constructor(context: DriverContext, channel: JsonLineChannel, settings: ClaudeSettings) {
    this.#context = context;
    this.#channel = channel;
    this.#policy = new AccessPolicy(context);
    this.#settings = settings;
    this.hooks = new PermissionHooks(context);
  }

  /**
   * Installs errand's hooks. `access` sees every tool call, because approvals alone would miss the calls that the
   * user's own rules allow. `started` tells errand that the user's hooks for an approval have been started.
   */
  initialize(appendSystemPrompt: string): Promise<unknown> {
    const isRestricted = this.#context.spec.settings.access !== 'full';
    const hooks = {
      ...(isRestricted && { PreToolUse: [{ hookCallbackIds: ['access'] }] }),
      ...(this.#settings.mayHookApprovals && { PermissionRequest: [{ hookCallbackIds: ['started'] }] }),
    };
    return this.#request({ subtype: 'initialize', appendSystemPrompt, hooks });
  }

  /** The model and the effort that Claude Code has settled on. Gives `undefined` if this version does not say. */
  async appliedSettings(): Promise<unknown> {
    return at(await this.#request({ subtype: 'get_settings' }).catch(() => undefined), 'applied');
  }

  /** Ends a background command. A failure is ignored, because the runner ends every process with the task. */
  async stopTask(id: string): Promise<void> {
    await this.#request({ subtype: 'stop_task', task_id: id }).catch(() => {});
  }

  onResponse(message: unknown): void {
    this.#pending.get(textAt(message, 'response.request_id'))?.(at(message, 'response'));
  }

  async onRequest(message: unknown): Promise<void> {
    const id = textAt(message, 'request_id');
    this.#unanswered.add(id);
    const response = await this.#answer(id, at(message, 'request'));
    if (!this.#unanswered.delete(id)) return;
    const outcome = response ? { subtype: 'success', response } : { subtype: 'error', error: 'Not supported' };
    this.#channel.send({ type: 'control_response', response: { request_id: id, ...outcome } });
  }

  /** Claude Code withdraws a request for approval when a hook of the user's has answered it. */
  onCancel(message: unknown): void {
    const id = textAt(message, 'request_id');
    this.#unanswered.delete(id);
    this.#policy.withdraw(id);
  }

  async #request(request: object): Promise<unknown> {
    const id = `errand-${this.#pending.size}`;
    this.#channel.send({ type: 'control_request', request_id: id, request });
    const response = await new Promise((resolve) => this.#pending.set(id, resolve));
    if (textAt(response, 'subtype') === 'error') throw new Error(textAt(response, 'error'));
    return at(response, 'response');
  }

  async #answer(id: string, request: unknown): Promise<object | undefined> {
    switch (textAt(request, 'subtype')) {
      case 'hook_callback':
        if (textAt(request, 'callback_id') !== 'started') return this.#checkAccess(at(request, 'input'));
        this.hooks.onAllStarted();
        return {};
      case 'can_use_tool':
        return this.#approve(id, request);
      case 'elicitation':
        return { action: 'decline' };
      default:
        return undefined;
    }
  }

  async #checkAccess(call: unknown): Promise<object> {
    const action = await this.#actionOf(textAt(call, 'tool_name'), at(call, 'tool_input'));
    const refusal = await this.#policy.refusalFor(action);
    // An empty response makes no decision, so the user's own rules still apply.
    if (!refusal) return {};
    this.refusedCalls.add(textAt(call, 'tool_use_id'));
    const denial = {
      hookEventName: 'PreToolUse',
      permissionDecision: 'deny',
      permissionDecisionReason: refusal.message,
    };
    return { hookSpecificOutput: denial };
  }

  async #approve(id: string, request: unknown): Promise<object> {
    this.hooks.onApprovalRequested();
    const input = at(request, 'input');
    const needed = await approvalNeeded(request, () => this.#askRules(request));
    // A request states only one reason, so a rule hides that the call would also leave Claude Code's sandbox.
    const leavesSandbox =
      textAt(request, 'decision_reason_type') === 'sandboxOverride' ||
      (needed && at(input, 'dangerouslyDisableSandbox'));
    const action: Action = leavesSandbox
      ? { kind: 'leave_sandbox', what: textAt(input, 'command') }
      : await this.#actionOf(textAt(request, 'tool_name'), input);
    // A hook of the user's may have answered while the rules were being read.
    if (!this.#unanswered.has(id)) return {};
    const refusal = await this.#policy.refusalFor(action, needed && { ...needed, id });
    if (refusal) return { behavior: 'deny', message: refusal.message };
    if (this.#settings.mayHookApprovals) await this.hooks.allEnded();
    return { behavior: 'allow', updatedInput: input };
  }

  /**
   * Claude Code's own list is the best, because it has rules from an organisation's server and from changes since the
   * start. The files' rules serve for a request that states no reason, and for a version that cannot list its rules.
   */
  async #askRules(request: unknown): Promise<string[]> {
    if (!textAt(request, 'decision_reason_type')) return this.#settings.askRules;
    const listed = await this.#request({ subtype: 'list_permission_rules' }).catch(() => undefined);
    if (!listed) return this.#settings.askRules;
    const rules = listAt(listed, 'state.rules').filter((rule) => textAt(rule, 'behavior') === 'ask');
    return textsOf(
      rules.filter((rule) => !at(rule, 'notInEffect')),
      'rule',
    );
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
