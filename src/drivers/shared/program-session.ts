import type { DriverContext, Session, TurnEnd } from '../../core/driver.ts';
import { messageOf } from '../../core/errors.ts';
import { makeFolders } from '../../disk/folders.ts';
import { unlessAborted } from './abort.ts';
import { AgentProcess, type Launch } from './agent-process.ts';
import { Link } from './link.ts';
import { Reply } from './reply.ts';
import { versionOf } from './version.ts';

/** One protocol's side of a session. None of these need settle if the program dies or the task is stopped. */
export interface Protocol {
  /** Resolves when the program is ready for a prompt. */
  handshake(): Promise<void>;
  turn(prompt: string, reply: Reply): Promise<TurnEnd>;
  /** Resolves once the agent has the text, or with false if it refused it. */
  steer(text: string): Promise<boolean>;
  transcriptSize?(): Promise<number>;
}

export interface ProgramLaunch extends Omit<Launch, 'writable'> {
  /** The folders and files in which it keeps its conversations and its login. It may write them in the sandbox. */
  state?: string[];
  /** How long it may take to put its conversation away and exit, once its input is closed between turns. */
  exitGraceMs?: number;
  /** It would carry on after a polite signal, so a stop must kill it outright. */
  stopsOnlyIfKilled?: boolean;
}

/** Starts a program that speaks JSON lines, and guards its protocol against the program's death and the task's end. */
export async function openProgram(
  context: DriverContext,
  launch: ProgramLaunch,
  speak: (link: Link) => Protocol,
): Promise<Session> {
  const { agent, signal } = context;
  await makeStateFolders(context, launch.state);
  const program = await AgentProcess.start(context, { ...launch, writable: launch.state });
  const link = new Link(program);
  const protocol = speak(link);
  let current: Promise<TurnEnd> | undefined;
  if (launch.stopsOnlyIfKilled) signal.addEventListener('abort', () => program.kill(), { once: true });

  try {
    await unlessAborted(Promise.all([greet(context, link, protocol), context.beforeChanges()]), signal);
    signal.throwIfAborted();
  } catch (error) {
    await program.close();
    throw error;
  }

  async function play(prompt: string): Promise<TurnEnd> {
    if (signal.aborted) return { type: 'aborted' };
    const reply = new Reply(context);
    const died = link.lost.then((fate) => failure('agent_died', `${agent.name} ${fate}`));
    const spoken = protocol
      .turn(prompt, reply)
      .catch((error: unknown) => failure('provider_error', `${agent.name}: ${messageOf(error)}`));
    const end = await unlessAborted(Promise.race([spoken, died]), signal);
    reply.close(end);
    return end;
  }

  return {
    async turn(prompt) {
      current = play(prompt);
      const end = await current;
      current = undefined;
      return end;
    },
    async steer(text) {
      if (!current) return false;
      return Promise.race([protocol.steer(text).catch(() => false), current.then(() => false)]);
    },
    transcriptSize: protocol.transcriptSize?.bind(protocol),
    close: () => program.close(signal.aborted ? 0 : launch.exitGraceMs),
  };
}

/** In the sandbox, a program that has never run could not make them itself. */
async function makeStateFolders({ processes }: DriverContext, state: string[] = []): Promise<void> {
  if (state.length === 0 || !(await processes.canConfine())) return;
  const folders = state.filter((path) => !path.endsWith('.json'));
  await Promise.allSettled(folders.map(async (folder) => makeFolders(folder, 0o700)));
}

async function greet(context: DriverContext, link: Link, protocol: Protocol): Promise<void> {
  const fate = await Promise.race([protocol.handshake(), link.lost]);
  if (fate === undefined) return;
  const printed = link.stray.trim() && `\nIt printed:\n${link.stray.trim()}`;
  throw new Error(`${context.agent.name} (version: ${await versionOf(context)}) ${fate}${printed}`);
}

function failure(reason: 'agent_died' | 'provider_error', error: string): TurnEnd {
  return { type: 'failure', reason, error };
}
