import type { Settings } from '../../core/settings.ts';
import { oneLine } from '../../core/text.ts';
import { at, textAt } from '../shared/fields.ts';
import { isReport } from '../shared/turn-reporter.ts';

/** Claude Code's own subagents always end, and report back. */
const SUBAGENT = /agent|workflow|teammate/;
const MENTIONS_WAITING = /\b(a?wait(s|ing)?|still running|report back|notified)\b/i;
/**
 * How long commands may run on after an answer, before the agent is asked about them. The answer's words only choose
 * the moment of the question. They never end a command.
 */
const PATIENCE_MS = { afterReport: 3000, afterRemark: 15_000, whileWaiting: 120_000 };

export interface BackgroundTask {
  id: string;
  description: string;
  isCommand: boolean;
}

/** Reads the list in `background_tasks_changed`, without Claude Code's own watchers and housekeeping. */
export function backgroundWork(tasks: unknown[]): BackgroundTask[] {
  return tasks
    .filter((task) => at(task, 'ambient') !== true)
    .map((task) => ({
      id: textAt(task, 'task_id'),
      description: oneLine(textAt(task, 'description'), 120) || 'a command',
      isCommand: !SUBAGENT.test(textAt(task, 'task_type')),
    }));
}

/** The question always comes before the watchdog would end the task, so that a silent server is no timeout. */
export function patienceMs(answer: string, { tool_inactivity, ceiling }: Settings): number {
  const lastLine = answer.slice(answer.lastIndexOf('\n') + 1);
  const usual = isReport(answer) ? PATIENCE_MS.afterReport : PATIENCE_MS.afterRemark;
  return Math.min(
    MENTIONS_WAITING.test(lastLine) ? PATIENCE_MS.whileWaiting : usual,
    tool_inactivity * 0.75,
    ceiling / 2,
  );
}

/** Nothing in Claude Code's messages tells a server that it has left running from a test run that it waits for. */
export function questionAbout(commands: BackgroundTask[]): string {
  return `These background commands are still running:
${commands.map(({ description }) => `- ${description}`).join('\n')}
If you need the result of one that will end by itself, reply with only the word WAITING. If your last message was your \
final answer, reply with only the word DONE, and they will be stopped.`;
}

export function readReply(reply: string): 'waiting' | 'done' | 'more' {
  if (/^\W*(done)?\W*$/i.test(reply)) return 'done';
  const saysWaiting = /^\W*((I am|I'm) )?(still )?waiting\b/i.test(reply) || /\bWAITING\W*$/.test(reply);
  return saysWaiting ? 'waiting' : 'more';
}
