import { setTimeout as delay } from 'node:timers/promises';
import type { DriverContext, Session, TurnEnd } from '../../core/driver.ts';
import { messageOf } from '../../core/errors.ts';
import { oneLine } from '../../core/text.ts';
import { makeFolders } from '../../processes/folders.ts';
import { unlessAborted } from './abort.ts';
import { AgentProcess, type Launch } from './agent-process.ts';
import { JsonLineChannel, readLines } from './json-lines.ts';
import { TurnReporter } from './turn-reporter.ts';
import { withWritableAdvice } from './writable.ts';

const VERSION_TIMEOUT_MS = 10_000;
const UNKNOWN_VERSION = 'unknown';

/**
 * The part of a session that differs between protocols. Its promises need not settle if the program dies or the task is
 * stopped, because `openProgram` watches for both.
 */
export interface ProgramProtocol {
  /** Resolves when the program is ready for a prompt. */
  handshake(): Promise<void>;
  turn(prompt: string, reporter: TurnReporter): Promise<TurnEnd>;
  /** Resolves once the agent has the text, or with false if it refused it. */
  steer(text: string): Promise<boolean>;
  transcriptSize?(): Promise<number>;
}

export interface ProgramLaunch extends Omit<Launch, 'writable'> {
  /** The folders and files in which the program keeps its conversations and login. The sandbox lets it write them. */
  state?: string[];
  /** How long the program may take to save its conversation and exit, once its stdin is closed between turns. */
  exitGraceMs?: number;
  /** The program carries on working after SIGTERM, so a stop must use SIGKILL. */
  stopsOnlyIfKilled?: boolean;
  /** Gets each line of the program's stderr, for a program that reports something only there. */
  onStderrLine?(line: string): void;
}

/**
 * Starts a program that speaks JSON lines, and resolves once it is ready for a prompt. A turn of the session also ends
 * if the program dies or the task is stopped.
 */
export async function openProgram(
  context: DriverContext,
  launch: ProgramLaunch,
  createProtocol: (channel: JsonLineChannel) => ProgramProtocol,
): Promise<Session> {
  const { agent, signal } = context;
  await makeStateFolders(context, launch.state);
  const program = await AgentProcess.start(context, { ...launch, writable: launch.state });
  const { stderr } = program.child;
  if (launch.onStderrLine) readLines(stderr, { line: launch.onStderrLine, overflow: () => stderr.resume() });
  const channel = new JsonLineChannel(program);
  const protocol = createProtocol(channel);
  let currentTurn: Promise<TurnEnd> | undefined;
  if (launch.stopsOnlyIfKilled) signal.addEventListener('abort', () => program.kill(), { once: true });

  try {
    await unlessAborted(Promise.all([awaitHandshake(context, channel, protocol), context.beforeChanges()]), signal);
    signal.throwIfAborted();
  } catch (error) {
    await program.close();
    throw signal.aborted ? error : new Error(await withWritableAdvice(context, messageOf(error)), { cause: error });
  }

  async function runTurn(prompt: string): Promise<TurnEnd> {
    if (signal.aborted) return { type: 'aborted' };
    const reporter = new TurnReporter(context);
    const died = channel.closed.then((reason) => failure('agent_died', `${agent.name} ${reason}`));
    const finished = protocol
      .turn(prompt, reporter)
      .catch((error: unknown) => failure('provider_error', `${agent.name}: ${messageOf(error)}`));
    const end = await unlessAborted(Promise.race([finished, died]), signal);
    reporter.close(end);
    await reporter.settled();
    return end.type === 'failure'
      ? { ...end, error: await withWritableAdvice(context, end.error, program.stderr) }
      : end;
  }

  return {
    async turn(prompt) {
      currentTurn = runTurn(prompt);
      const end = await currentTurn;
      currentTurn = undefined;
      return end;
    },
    async steer(text) {
      if (!currentTurn) return false;
      return Promise.race([protocol.steer(text).catch(() => false), currentTurn.then(() => false)]);
    },
    transcriptSize: protocol.transcriptSize?.bind(protocol),
    close: () => program.close(signal.aborted ? 0 : launch.exitGraceMs),
  };
}

/** A program that has never run has no state folders yet, and could not create them from inside the sandbox. */
async function makeStateFolders({ processes }: DriverContext, state: string[] = []): Promise<void> {
  if (state.length === 0 || !(await processes.canConfine())) return;
  const folders = state.filter((path) => !path.endsWith('.json'));
  await Promise.allSettled(folders.map(async (folder) => makeFolders(folder, 0o700)));
}

async function awaitHandshake(
  context: DriverContext,
  channel: JsonLineChannel,
  protocol: ProgramProtocol,
): Promise<void> {
  const reason = await Promise.race([protocol.handshake(), channel.closed]);
  if (reason === undefined) return;
  const printed = channel.strayOutput.trim() && `\nIt printed:\n${channel.strayOutput.trim()}`;
  throw new Error(`${context.agent.name} (version: ${await versionOf(context)}) ${reason}${printed}`);
}

function failure(reason: 'agent_died' | 'provider_error', error: string): TurnEnd {
  return { type: 'failure', reason, error };
}

/** Asks the program for its version. This is done only after a failed start, which an upgrade often explains. */
async function versionOf(context: DriverContext): Promise<string> {
  const command = [...(context.agent.command ?? []), '--version'];
  const program = await AgentProcess.start(context, { command, confine: true }).catch(() => undefined);
  if (!program) return UNKNOWN_VERSION;
  let printed = '';
  program.child.stdout.on('data', (text: string) => {
    printed = (printed + text).slice(0, 1000);
  });
  program.child.stdin.end();
  const exit = await Promise.race([program.exited, delay(VERSION_TIMEOUT_MS, undefined, { ref: false })]);
  await program.close();
  if (exit?.code !== 0) return UNKNOWN_VERSION;
  const [firstLine = ''] = printed.trim().split('\n');
  return oneLine(firstLine, 80) || UNKNOWN_VERSION;
}
