import { oneLine } from '../core/text.ts';

const MOST_WORDS = 10;
const POINTS_AT_SOMETHING =
  /\b(the|this|that|these|those|my|our) (same |above |previous |last |other )?(error|bug|issue|problem|crash|failure|exception|warning|thing|file|function|change|plan)s?\b(?! (in|of|at|from|with|that|where|when|on)\b)|\bas (discussed|before|above|agreed)\b|\bwe (discussed|talked about)\b|^(please )?((fix|do|finish|debug|solve|check|try|review|implement) (it|this|that|them)( again| now)?|continue|go on|try again)( please)?\W*$/i;
/** A path, a file name, an identifier, a number or a quotation. */
const NAMES_SOMETHING = /[/`"_:\d]|\w\.\w|[a-z][A-Z]/;

/** A goal such as "fix the error" leans on a conversation that the agent never saw. */
export function vagueGoalWarnings(goal: string): string[] {
  const isShort = goal.length < 200 && goal.trim().split(/\s+/).length <= MOST_WORDS;
  if (!isShort || NAMES_SOMETHING.test(goal) || !POINTS_AT_SOMETHING.test(goal.trim())) return [];
  return [
    `The goal "${oneLine(goal, 80)}" is vague and has no context. The agent knows nothing of your conversation: ` +
      'give it the files, the error text and what done looks like.',
  ];
}
