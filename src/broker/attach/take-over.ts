import type { Driver, InterfaceLaunch } from '../../core/driver.ts';
import { ErrandError } from '../../core/errors.ts';
import type { ProcessIdentity } from '../../core/processes.ts';
import type { Environment } from '../../core/settings.ts';
import type { Caller } from '../../core/task.ts';
import { shortId } from '../../core/text.ts';
import { ownIdentity } from '../../processes/identity.ts';
import { attachmentOf, saveAttachment, updateAttachment } from '../../store/attachments.ts';
import { PieceOfWork } from '../../store/piece-of-work.ts';
import type { Store } from '../../store/store.ts';
import { withRepositoryLock } from '../../workspace/worktree/actions.ts';
import { environmentIn, recordAround } from '../../workspace/worktree/environment.ts';
import { restoreWorktree } from '../../workspace/worktree/prepare/restore.ts';
import { resolveTask } from '../scope.ts';
import { release } from './changes.ts';
import { type Conversation, conversationOf, requirePerson } from './conversation.ts';
import { changedSince, noteHandover } from './handover.ts';
import { requireUnlocked } from './lock.ts';

export interface AttachServices {
  store: Store;
  env: Environment;
  caller: Caller;
  drivers(): Promise<Driver[]>;
}

export interface TakeOverOptions {
  signal?: AbortSignal;
  /** Told of each slow step, such as making a worktree. */
  report?(step: string): void;
}

/** A conversation that is locked for this process, and ready to be opened. */
export interface TakenConversation {
  /** The latest task of the piece of work. */
  taskId: string;
  agentName: string;
  cwd: string;
  /** Its `env` is what to change in this process's environment. */
  launch: InterfaceLaunch;
  warnings: string[];
  /** Keeps the conversation locked for as long as that process lives, even if this one is killed. */
  shareWith(process: ProcessIdentity): Promise<void>;
  /** The files that have changed in this session, or null if they cannot be compared. Call it before `release`. */
  changedFiles(): Promise<string[] | null>;
  /** Measures what the person did, and unlocks the conversation. */
  release(options?: { isPrinted: boolean }): Promise<void>;
}

/** Locks the conversation of an ended piece of work, and makes its folder ready. A refusal leaves it unlocked. */
export async function takeOver(
  services: AttachServices,
  id: string,
  options: TakeOverOptions = {},
): Promise<TakenConversation> {
  const { store, env, caller } = services;
  const { db } = store;
  requirePerson(caller);
  const { piece, found } = await store.write(() => lock(services, id), { notify: true });
  const task = piece.current;
  try {
    // A merge or a discard looks at the lock while it holds the repository's. One that looked earlier is over after this.
    const read = async () => conversationOf(db, env, piece);
    const conversation = found.worktree ? await withRepositoryLock(found.worktree, read) : found;
    const { spec, agent, folder, worktree, warnings } = conversation;
    const driver = await driverOf(services, conversation);
    if (worktree?.removed) {
      const { settings, verify: check } = spec;
      const request = { ...options, settings, check, env, home: store.home, redactor: db.redactor };
      await store.write(() => updateAttachment(db, task, { isRestored: true, start: undefined, changes: undefined }));
      warnings.push(...(await restoreWorktree(worktree, request)));
    }
    const launch = await launchOf(services, driver, conversation);
    const start = await noteHandover(store, env, piece, conversation);
    options.signal?.throwIfAborted();
    return {
      taskId: piece.latest.id,
      agentName: agent.name,
      cwd: folder,
      launch,
      warnings: [...warnings, ...(launch.warnings ?? [])],
      shareWith: (process) => store.write(() => updateAttachment(db, task, { holders: [ownIdentity(), process] })),
      changedFiles: () => changedSince(start, conversation, env).catch(() => null),
      release: (how) => release(store, env, task, how?.isPrinted ? { printedAt: Date.now() } : {}),
    };
  } catch (error) {
    await release(store, env, task);
    throw error;
  }
}

/** Runs in a write, as does the storing of a resume or an ask, so that only one of them gets the conversation. */
function lock({ store: { db }, env, caller }: AttachServices, id: string) {
  const piece = PieceOfWork.containing(db, resolveTask(db, caller, id));
  requireUnlocked(db, piece.conversationId);
  const found = conversationOf(db, env, piece);
  const [live] = piece.liveTasks;
  if (live) {
    const advice = `To stop it first, run: errand attach ${shortId(live.id)} --stop`;
    throw new ErrandError('wrong_state', `Task ${shortId(live.id)} is still ${live.status}. ${advice}`);
  }
  const before = attachmentOf(db, piece.current);
  // What has changed in the checkout since an earlier session, in which the person only looked, is other work. That
  // session's files are forgotten in this write, since anybody may measure against them once the attachment is open.
  const ranInPlace = piece.currentRecord().worktree === undefined;
  const startsAgain = ranInPlace && !before?.isOpen && piece.filesChangedByHand().length === 0;
  saveAttachment(db, piece.current, {
    ...before,
    ...(startsAgain && { start: undefined, changes: undefined }),
    folder: found.folder,
    holders: [ownIdentity()],
    isOpen: true,
  });
  return { piece, found };
}

async function driverOf({ drivers, env }: AttachServices, { agent, spec }: Conversation) {
  const driver = (await drivers()).find(({ name }) => name === agent.driver);
  if (!driver || !('open' in driver) || !driver.attach) {
    throw new ErrandError('unsupported', `This build of errand cannot open the conversations of ${agent.name}.`);
  }
  // This refuses if the program has been uninstalled since, or if its key is not set here.
  await driver.prepare(agent, { cwd: spec.cwd, env });
  return { attach: driver.attach };
}

/** In a worktree, the program gets the same paths to the project's own tools and packages as the task had. */
async function launchOf(
  { store, env }: AttachServices,
  { attach }: Awaited<ReturnType<typeof driverOf>>,
  { spec, agent, session, folder, worktree }: Conversation,
): Promise<InterfaceLaunch> {
  const launch = await attach({ spec, agent, session, folder, worktree: worktree?.worktree, env, home: store.home });
  const around = recordAround(folder, env);
  const relocated = Object.entries(around ? environmentIn(around, env) : {});
  const moved = Object.fromEntries(relocated.filter(([name, value]) => value !== env[name]));
  return { ...launch, env: { ...moved, ...launch.env } };
}
