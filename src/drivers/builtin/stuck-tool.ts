// The tool with which the builtin agent says that it cannot finish, so that errand need not read that from its words.

import type { TurnEnd } from '../../core/driver.ts';
import { oneLine } from '../../core/text.ts';
import type { Tool, ToolResult } from '../../core/tool.ts';
import { defineTool } from '../../tools/define.ts';

const NAME = 'report_blocked';
const LONGEST_ERROR = 500;
/** What models write in an optional argument that they do not need. */
const NO_QUESTION = /^\W*(none|null|no|n\/a)?\W*$/i;

/** Why the agent stopped. The `error` is what it needs to know, or else why it gave up. */
export type Stuck = NonNullable<Extract<TurnEnd, { type: 'answer' }>['stuck']> & {
  /** What the caller reads. Its last line has the marker with which other agents say the same. */
  report: string;
};

export interface StuckToolResult extends ToolResult {
  stuck?: Stuck;
}

/** Makes the tool, under a name that none of the task's other tools has. */
export function stuckTool(otherTools: Tool[]): Tool {
  let name = NAME;
  while (otherTools.some((tool) => tool.name === name)) name = `errand_${name}`;
  return defineTool({
    name,
    description:
      'Ends your work as not done. Call it when the task cannot be done, or when you need an answer from your caller ' +
      'to go on. Never call it for a task that you have finished.',
    effect: 'none',
    repeatable: true,
    parameters: {
      reason: {
        type: 'string',
        description: 'What stops you, and what you have done so far',
        required: true,
        aliases: ['message', 'why', 'question'],
      },
      question: { type: 'string', description: 'What you need to know. Leave it out if no answer would help' },
    },
    run: async ({ reason, question = '' }): Promise<StuckToolResult> => ({
      text: 'Your caller has been told. If a message follows, go on from there.',
      stuck: /\p{L}/u.test(question) && !NO_QUESTION.test(question) ? asked(question, reason) : gaveUp(reason),
    }),
  })(undefined);
}

function asked(question: string, reason: string): Stuck {
  const report = `${reason === question ? '' : `${reason}\n\n`}QUESTION: ${question}`;
  return { reason: 'needs_input', error: oneLine(question, LONGEST_ERROR), report };
}

function gaveUp(reason: string): Stuck {
  return { reason: 'gave_up', error: oneLine(reason, LONGEST_ERROR), report: `BLOCKED: ${reason}` };
}
