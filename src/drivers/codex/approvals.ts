import type { AccessPolicy, Action, PersonsApproval } from '../shared/access-policy.ts';
import { at, textAt } from '../shared/fields.ts';
import { wholeCall } from '../shared/whole-call.ts';

/** Codex's reason for asking when a rule with `decision="prompt"` matches. A rule's justification follows the colon. */
const ASKED_BY_RULE = /^`.*` requires approval(?: by policy$|: (.*))/s;

interface Approver {
  policy: AccessPolicy;
  folder: string;
  /** A rule's request does not show whether the model also asked to leave the sandbox, which `accept` would grant. */
  mayHideEscalation(): boolean;
  /** Codex's answers have no field for a reason, so the reason is sent as a message first. */
  tellAgent(text: string): Promise<unknown>;
  /** The files of a change, given the id of its item. */
  pathsOf(itemId: string): string[];
}

/**
 * Answers a request from Codex. Unless a rule of the user's asks, Codex needs no approval for a command inside its
 * sandbox, so any other request to run a command is a request to leave the sandbox.
 */
export async function answerRequest(
  method: string,
  params: unknown,
  id: string,
  { policy, folder, mayHideEscalation, tellAgent, pathsOf }: Approver,
): Promise<object | undefined> {
  const allows = async (action: Action, needed?: PersonsApproval) => {
    const refusal = await policy.refusalFor(action, needed);
    if (refusal?.mustReachAgent) await tellAgent(refusal.message);
    return refusal === undefined;
  };
  const decide = async (action: Action, needed?: PersonsApproval) => ({
    decision: (await allows(action, needed)) ? 'accept' : 'decline',
  });
  const command = textAt(params, 'command');
  const leaveSandbox: Action = { kind: 'leave_sandbox', what: command || textAt(params, 'reason') };

  switch (method) {
    case 'item/commandExecution/requestApproval': {
      const askedBy = ruleIn(textAt(params, 'reason'));
      if (!askedBy || at(params, 'additionalPermissions')) return decide(leaveSandbox);
      const cwd = textAt(params, 'cwd') || folder;
      const call = mayHideEscalation()
        ? undefined
        : wholeCall('shell', { command, ...(cwd !== folder && { cwd }) }, true);
      return decide({ kind: 'command', command }, { id, summary: command, call, askedBy });
    }
    case 'item/fileChange/requestApproval': {
      const paths = pathsOf(textAt(params, 'itemId'));
      // The MCP servers that Codex's settings name start outside the sandbox, in the next task.
      const settings = paths.find((path) => /(^|\/)\.codex\//i.test(path));
      if (settings) return decide({ kind: 'leave_sandbox', what: `a change to ${settings}` });
      return decide(paths.length > 0 ? { kind: 'write', paths } : leaveSandbox);
    }
    case 'item/permissions/requestApproval':
      await policy.refusalFor(leaveSandbox);
      return { permissions: {}, scope: 'turn' };
    case 'mcpServer/elicitation/request': {
      const name = `mcp__${textAt(params, 'serverName')}__${textAt(params, '_meta.tool_name')}`;
      // Any other elicitation is a server's question for a person.
      const isApproval = textAt(params, '_meta.codex_approval_kind') === 'mcp_tool_call';
      // By itself, Codex asks only about tools that are not read-only, and offers to remember the answer. It makes no
      // such offer if the user's settings say to ask.
      const call = wholeCall(name, at(params, '_meta.tool_params'), false);
      const needed = at(params, '_meta.persist')
        ? undefined
        : { id, summary: name, call, askedBy: "the tool's approval_mode" };
      const accepted = isApproval && (await allows({ kind: 'tool', name, readOnly: false }, needed));
      return accepted ? { action: 'accept', content: {} } : { action: 'decline', content: null };
    }
    case 'item/tool/requestUserInput':
      return { answers: {} };
    default:
      return undefined;
  }
}

function ruleIn(reason: string): string | undefined {
  const [isRule, justification] = ASKED_BY_RULE.exec(reason) ?? [];
  return isRule && (justification ? `a rule (${justification})` : 'a rule');
}
