import type { Tool } from '@modelcontextprotocol/server';
import {
  ACTION_FIELDS,
  ACTIONS,
  ASK_AGENT,
  choice,
  DELEGATE_TASK,
  type DelegationToolDefinition,
  flag,
  LIST_AGENTS,
  OFFSET,
  text,
  withFields,
} from '../tools/delegation/definitions.ts';

/** Codex shows only the first 240 characters until a tool is looked up. */
export const INSTRUCTIONS =
  "errand hands work to other agents: delegate_task starts subagents, ask_agent asks another project's agent " +
  '(list_agents names them). When a reply has `next`, make exactly that call; never start the same work again. ' +
  'Work goes on when a call times out or is cancelled; only control_task stops it.';

/** Added for a host that can be woken. Whether a session really will be is known only when it makes a call. */
export const WAKE_INSTRUCTIONS = 'If a reply says that you will be woken, you may end your turn instead of waiting.';

export const UNTIL = ['all', 'any'] as const;

const BACKGROUND = { background: flag('Return at once; collect with wait_task.') };
const ID = text('A task_id or batch_id.');

/** The limits that a result's `next` may raise in a resume. Some hosts drop an argument that the schema lacks. */
const RAISED_LIMITS = {
  ceiling: text(),
  max_iterations: { type: 'integer' },
  max_tokens: { type: 'integer' },
  max_cost_usd: { type: 'number' },
};

const WAIT_TASK: DelegationToolDefinition = {
  name: 'wait_task',
  description:
    'Wait for tasks and get their outcomes. If they are still running, the reply has the `next` call to make.',
  inputSchema: {
    type: 'object',
    properties: {
      ids: { type: 'array', items: text(), description: 'Task or batch ids.' },
      until: choice(UNTIL, 'Default: all.'),
      cursor: text('Copy it from `next`.'),
    },
    required: ['ids'],
  },
};

const READ_TASK: DelegationToolDefinition = {
  name: 'read_task',
  description: 'Read an outcome whole, page by page, when a reply was cut. It does not wait.',
  inputSchema: { type: 'object', properties: { id: ID, offset: OFFSET }, required: ['id'] },
};

const CONTROL_TASK: DelegationToolDefinition = {
  name: 'control_task',
  description:
    'steer redirects a running task; stop ends it; resume continues an ended one, as when it is `blocked` on a ' +
    'question; diff, merge and discard act on its worktree; list finds ids; inbox lists what waits for you, and ' +
    'dismiss takes it off; land commits finished work on a branch and checks it there.',
  inputSchema: {
    type: 'object',
    properties: {
      action: choice(ACTIONS.filter((action) => action !== 'read')),
      id: ID,
      message: text('For steer or resume: your instruction or answer.'),
      ...ACTION_FIELDS,
      verify: text("For land: a command to run instead of the tasks' checks."),
      cursor: text(),
      ...RAISED_LIMITS,
    },
    required: ['action'],
  },
};

/** The tools for a caller with these rights. A caller that may start nothing has nothing to wait for or control. */
export function toolsFor({ delegate, ask }: { delegate: boolean; ask: boolean }): Tool[] {
  return [
    ...(delegate ? [writingTool(withFields(DELEGATE_TASK, BACKGROUND))] : []),
    ...(ask ? [writingTool(withFields(ASK_AGENT, BACKGROUND))] : []),
    ...(delegate || ask
      ? [readOnlyTool(LIST_AGENTS), readOnlyTool(WAIT_TASK), readOnlyTool(READ_TASK), writingTool(CONTROL_TASK)]
      : []),
  ];
}

/** Hosts assume that a tool without annotations may change anything. Claude Code hides a tool without `alwaysLoad`. */
function writingTool(definition: DelegationToolDefinition): Tool {
  return { ...definition, _meta: { 'anthropic/alwaysLoad': true } };
}

function readOnlyTool(definition: DelegationToolDefinition): Tool {
  return { ...writingTool(definition), annotations: { readOnlyHint: true } };
}
