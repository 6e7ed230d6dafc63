import type { PermissionOptionKind, RequestPermissionResponse } from '@agentclientprotocol/sdk';
import type { DriverContext } from '../../core/driver.ts';
import { isRecord } from '../../core/json.ts';
import { AccessPolicy, type Refusal } from '../shared/access-policy.ts';
import { at, listAt, textAt, textsOf } from '../shared/fields.ts';
import { wholeCall } from '../shared/whole-call.ts';
import type { AcpLaunch, Approver, Dialect } from './dialects/dialect.ts';
import { endsCall } from './tool-calls.ts';
import type { AcpTurn } from './turn.ts';

const GO_ON = 'That call did not run. Go on with the task without it.';

type CurrentTurn = () => { turn: AcpTurn | undefined; sessionId: string };

/** Answers an ACP agent's requests for permission, in any session, because its subagents have sessions of their own. */
export class AcpPermissions implements Approver {
  readonly #dialect: Dialect;
  readonly #launch: AcpLaunch;
  readonly #policy: AccessPolicy;
  readonly #current: CurrentTurn;
  /** The refusals that the agent is expected to quote in the results of their calls, by the call's id. */
  readonly #toBeQuoted = new Map<string, string>();

  constructor(context: DriverContext, dialect: Dialect, launch: AcpLaunch, current: CurrentTurn) {
    this.#dialect = dialect;
    this.#launch = launch;
    this.#policy = new AccessPolicy(context);
    this.#current = current;
  }

  async answer(params: unknown): Promise<RequestPermissionResponse> {
    const { turn } = this.#current();
    if (turn) turn.openRequests++;
    try {
      return await this.#decide(params);
    } finally {
      if (turn) turn.openRequests--;
    }
  }

  async #decide(params: unknown): Promise<RequestPermissionResponse> {
    const call = at(params, 'toolCall');
    if (this.#dialect.startsCallsByAsking && isRecord(call)) {
      this.#current().turn?.tools.update({ ...call, status: 'in_progress' });
    }
    const offers = (kind: PermissionOptionKind) => optionOf(params, kind) !== undefined;
    const refusal = await this.refusalFor(call, offers('allow_once'), offers('allow_always'));
    // The agent may write an "always" answer to the user's settings, so that answer is the last resort.
    if (!refusal) return choose(optionOf(params, 'allow_once') ?? optionOf(params, 'allow_always'));

    // ACP has no field for the reason of a refusal, so each agent gets it in the most direct way that it has.
    const { message, mustReachAgent } = refusal;
    if (mustReachAgent && this.#dialect.quotesUnknownOptions) {
      this.#toBeQuoted.set(textAt(call, 'toolCallId'), message);
      return choose(message);
    }
    if (this.#dialect.stopsAtRefusal) this.#steer(`${message}\n${GO_ON}`);
    else if (mustReachAgent) await this.#tellAgent(call, message).catch(() => this.#steer(message));
    return choose(optionOf(params, 'reject_once') ?? optionOf(params, 'reject_always'));
  }

  /** A person is asked only if the agent offers to allow the call once, because a yes must not last. */
  async refusalFor(call: unknown, offersOnce = true, offersAlways = true): Promise<Refusal | undefined> {
    const { turn, sessionId } = this.#current();
    const title = textAt(call, 'title');
    const action = turn?.tools.actionOf(call) ?? { kind: 'tool', name: title, readOnly: false };
    const named = turn?.tools.namedCallOf(call) ?? { id: '', name: title, title };
    const { args, text } = (await turn?.describe(named)) ?? { text: title };
    const rule = await this.#launch.userRuleFor?.(call, args, offersAlways);
    if (!rule) return this.#policy.refusalFor(action);
    if (rule.decision === 'deny') {
      await turn?.reportDenial(named, rule.name);
      return { message: `It is forbidden by ${rule.name}.` };
    }

    const { shellTool, titleIsCommand, longestApprovalMs } = this.#dialect;
    const found = await this.#launch.findCall?.(call, sessionId).catch(() => undefined);
    const { tool, input } = found ?? { tool: named.name, input: args };
    const command = tool === shellTool ? textAt(input, 'command') : '';
    // The input may come from a record that the agent's commands can write, so it must agree with the request.
    const isKnown = input !== undefined && !(command && titleIsCommand && command.trim() !== title.trim());
    return this.#policy.refusalFor(action, {
      id: named.id,
      summary: (isKnown && command) || text,
      call: offersOnce && isKnown ? wholeCall(tool, input, tool === shellTool) : undefined,
      askedBy: rule.name,
      longestWaitMs: longestApprovalMs,
    });
  }

  withdraw(toolCallId: string): void {
    this.#policy.withdraw(toolCallId);
  }

  /** Reads a `tool_call` or `tool_call_update`. */
  onToolCall(update: unknown): void {
    if (!endsCall(update)) return;
    const id = textAt(update, 'toolCallId');
    this.withdraw(id);
    const message = this.#toBeQuoted.get(id);
    this.#toBeQuoted.delete(id);
    const result = textsOf(listAt(update, 'content'), 'content.text').join('\n');
    // The quote is a side effect of the agent's error message, so another version may leave it out.
    if (message && !result.includes(JSON.stringify(message).slice(1, -1))) this.#steer(message);
  }

  async #tellAgent(call: unknown, message: string): Promise<void> {
    if (this.#launch.refuseWithMessage) await this.#launch.refuseWithMessage(call, message);
    else if (this.#dialect.addToResultCommand) await this.#current().turn?.steer(message);
    else this.#steer(message);
  }

  #steer(message: string): void {
    void this.#current()
      .turn?.steer(message)
      .catch(() => {});
  }
}

function optionOf(params: unknown, kind: PermissionOptionKind): string | undefined {
  const option = listAt(params, 'options').find((one) => textAt(one, 'kind') === kind);
  return option === undefined ? undefined : textAt(option, 'optionId');
}

function choose(optionId: string | undefined): RequestPermissionResponse {
  return { outcome: optionId === undefined ? { outcome: 'cancelled' } : { outcome: 'selected', optionId } };
}
