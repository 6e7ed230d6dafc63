import { stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import type { DriverContext, Session, TurnEnd } from '../../core/driver.ts';
import { messageOf } from '../../core/errors.ts';
import { paragraphs } from '../../core/prompts.ts';
import { unlessAborted } from '../shared/abort.ts';
import { requireConfinementToRead } from '../shared/access-policy.ts';
import { AgentProcess, type Exit, type Launch } from '../shared/agent-process.ts';
import { BoundedText } from '../shared/bounded-text.ts';
import { warnOfIgnoredEffort } from '../shared/effort.ts';
import { LINE_TOO_LONG, MAX_LINE_LENGTH } from '../shared/json-lines.ts';
import { projectNotes } from '../shared/project-notes.ts';
import { withWritableAdvice } from '../shared/writable.ts';

/** The exit codes of a shell that cannot run or cannot find a program. */
const CANNOT_RUN = [126, 127];
const USAGE_ERROR = /^\s*usage:|\b(unknown|unrecognized|invalid|unexpected) (option|argument|flag)/im;

export async function openCommand(context: DriverContext): Promise<Session> {
  await requireConfinementToRead(context);
  warnOfIgnoredEffort(context, 'a plain command has no such setting');
  const { agent, signal } = context;
  const notes = await projectNotes(context);
  let running: Promise<AgentProcess> | undefined;

  async function run(prompt: string): Promise<TurnEnd> {
    await context.beforeChanges();
    if (signal.aborted) return { type: 'aborted' };
    running = AgentProcess.start(context, launchOf(context));
    const program = await running;
    program.child.stdin.end(`${paragraphs(notes, context.instructions, prompt)}\n`);
    const end = await readAnswer(program, context);
    return end.type === 'failure' ? { ...end, error: await withWritableAdvice(context, end.error) } : end;
  }

  return {
    turn: (prompt) =>
      unlessAborted(run(prompt), signal).catch((error: unknown) => ({
        type: 'failure',
        reason: 'launch_error',
        error: `${agent.name} could not start: ${messageOf(error)}`,
      })),
    transcriptSize: agent.transcript ? countChanges(resolve(context.folder, agent.transcript)) : undefined,
    async close() {
      const program = await running?.catch(() => undefined);
      await program?.close();
    },
  };
}

function launchOf({ agent }: DriverContext): Launch {
  return {
    command: agent.command ?? [],
    env: {
      ...(agent.model && { ERRAND_MODEL: agent.model }),
      ...(agent.base_url && { ERRAND_BASE_URL: agent.base_url }),
    },
    secrets: agent.api_key_env ? [agent.api_key_env] : [],
    confine: true,
    opaque: true,
  };
}

/**
 * Counts how often the file's size has changed, so that a log which is rotated or emptied still gives signs of life.
 */
function countChanges(path: string): () => Promise<number> {
  let lastSize = 0;
  let changes = 0;
  return async () => {
    const size = (await stat(path).catch(() => undefined))?.size ?? 0;
    if (size !== lastSize) changes++;
    lastSize = size;
    return changes;
  };
}

/** Reports all output as a sign of life. If the program exits with 0, its stdout is the answer. */
function readAnswer(program: AgentProcess, { agent, emit }: DriverContext): Promise<TurnEnd> {
  const { stdout, stderr } = program.child;
  const answer = new BoundedText();
  let lineLength = 0;

  return new Promise((resolve) => {
    const onStderr = () => emit({ type: 'working', what: 'output on stderr' });
    const onStdout = (text: string) => {
      emit(answer.overflowing ? { type: 'working', what: 'output on stdout' } : { type: 'text', text });
      answer.add(text);
      const newline = text.lastIndexOf('\n');
      lineLength = newline < 0 ? lineLength + text.length : text.length - newline - 1;
      if (lineLength <= MAX_LINE_LENGTH) return;
      stdout.pause();
      end({ type: 'failure', reason: 'agent_died', error: `${agent.name} ${LINE_TOO_LONG}.` });
    };
    const end = (result: TurnEnd) => {
      stdout.off('data', onStdout);
      stderr.off('data', onStderr);
      resolve(result);
    };

    stdout.on('data', onStdout);
    stderr.on('data', onStderr);
    void program.exited.then((exit) => {
      if (lineLength > MAX_LINE_LENGTH) return;
      const text = answer.toString().trimEnd();
      if (exit.code !== 0) {
        const reason = neverStarted(exit, program.stderr || text) ? 'launch_error' : 'agent_died';
        return end({ type: 'failure', reason, error: `${agent.name} ${program.describe(exit)}` });
      }
      emit({ type: 'message_end' });
      end({ type: 'answer', text });
    });
  });
}

function neverStarted({ code }: Exit, output: string): boolean {
  return code !== null && (CANNOT_RUN.includes(code) || USAGE_ERROR.test(output.slice(0, 2000)));
}
