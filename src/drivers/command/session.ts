import { stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import type { DriverContext, Session, TurnEnd } from '../../core/driver.ts';
import { messageOf } from '../../core/errors.ts';
import { paragraphs } from '../../core/prompts.ts';
import { unlessAborted } from '../shared/abort.ts';
import { AgentProcess, type Launch } from '../shared/agent-process.ts';
import { requireConfinementToRead } from '../shared/confinement.ts';
import { readAnswer } from './output.ts';

export async function openCommand(context: DriverContext): Promise<Session> {
  await requireConfinementToRead(context);
  const { agent, signal } = context;
  let running: Promise<AgentProcess> | undefined;

  async function run(prompt: string): Promise<TurnEnd> {
    await context.beforeChanges();
    if (signal.aborted) return { type: 'aborted' };
    running = AgentProcess.start(context, launchOf(context));
    const program = await running;
    program.child.stdin.end(`${paragraphs(context.instructions, prompt)}\n`);
    return readAnswer(program, context);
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

/** Counts changes of size rather than bytes, so that a log which is rotated or started over still shows life. */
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
