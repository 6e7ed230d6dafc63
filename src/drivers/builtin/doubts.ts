// A small model often gives up in plain text, or says "done" after a failed edit. Either would count as a success.

import { judgeAnswer } from '../../core/report.ts';
import type { BuiltinAgentParts } from './agent.ts';
import { callsOf } from './conversation.ts';

/** What to tell a model whose answer rests on calls that failed. */
export function doubtAbout({ conversation, toolbox }: BuiltinAgentParts): string | undefined {
  const { messages, task } = conversation;
  if (task.stuck || judgeAnswer(task.responseText).reason !== 'completed') return undefined;
  const sinceLastPrompt = messages.slice(messages.findLastIndex(({ role }) => role === 'user'));
  const calls = sinceLastPrompt.flatMap((message) =>
    message.role === 'user'
      ? []
      : callsOf(message.parts).map(({ id, name }) => ({
          effect: toolbox.tools.find((tool) => tool.name === name)?.effect,
          failed: message.results.get(id)?.failed,
        })),
  );
  const lastChange = calls.findLast(({ effect }) => effect === 'paths' || effect === 'any');
  // A command that fails may be the very thing that the task asked about.
  const fact = lastChange
    ? lastChange.effect === 'paths' && lastChange.failed && 'Your last change to a file failed'
    : calls.length > 0 && calls.every(({ failed }) => failed) && 'Every tool call of yours failed';
  if (!fact) return undefined;
  // A model that has just passed over the tool for giving up rarely calls it when told to, but it does write the marker.
  return `${fact}, but a final answer tells your caller that the task is done. If it is done, give your whole answer \
again. If there is another way to do it, take that. If you could not do what was asked, begin your reply with \
"BLOCKED: " and say why.`;
}
