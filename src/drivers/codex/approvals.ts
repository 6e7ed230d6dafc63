import { textAt } from '../shared/fields.ts';
import type { Action, Policy } from '../shared/policy.ts';

/**
 * Answers one of Codex's requests. Inside its sandbox it asks for nothing, so a request to run a command is one to go
 * beyond it. `pathsOf` gives the files of a change by its item's id.
 */
export async function answerRequest(
  method: string,
  params: unknown,
  { policy, pathsOf }: { policy: Policy; pathsOf(itemId: string): string[] },
): Promise<object | undefined> {
  const allows = async (action: Action) => (await policy.judge(action)) === undefined;
  const decide = async (action: Action) => ({ decision: (await allows(action)) ? 'accept' : 'decline' });
  const beyond: Action = { kind: 'leave_sandbox', what: textAt(params, 'command') || textAt(params, 'reason') };

  switch (method) {
    case 'item/commandExecution/requestApproval':
      return decide(beyond);
    case 'item/fileChange/requestApproval': {
      const paths = pathsOf(textAt(params, 'itemId'));
      return decide(paths.length > 0 ? { kind: 'write', paths } : beyond);
    }
    case 'item/permissions/requestApproval':
      await policy.judge(beyond);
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
