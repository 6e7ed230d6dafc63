// All that the runner knows about the cluster: how it follows a task that a worker runs. Skip this file otherwise.
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setImmediate as nextTick } from 'node:timers/promises';
import {
  type Placement,
  type RemoteProgress,
  type RemoteUpdate,
  spendingBetween,
  type WorktreePatch,
} from '../../core/cluster/remote-task.ts';
import type { Destination } from '../../core/cluster/types.ts';
import { messageOf } from '../../core/errors.ts';
import type { AgentEvent, LogEntry } from '../../core/events.ts';
import type { Ending } from '../../core/outcome.ts';
import { agentOf, conversationKindOf } from '../../core/record.ts';
import type { Phase } from '../../core/views.ts';
import { saveSession, sessionsOf } from '../../store/conversations.ts';
import { earlierTasksOf } from '../scheduler.ts';
import type { AttemptContext } from './context.ts';
import { leadsOf } from './leads.ts';
import { loadWorktrees } from './worktree.ts';

/** A transcript cuts the middle out of a long steer, so only the start of a steer is compared. */
const COMPARED_CHARACTERS = 1000;

/** Sends the task to a worker and gives its ending. After an abort this goes on until the partial changes are back. */
export async function followRemoteTask(context: AttemptContext, destination: Destination): Promise<Ending> {
  const { services, task, spec, steers, isRecovering, signal } = context;
  const { db, home } = services.store;
  const record = context.record();
  const agent = agentOf(spec, record);
  const mirror = new RemoteTaskMirror(context);
  mirror.showWaiting('starting', 'sending it to the cluster');
  const earlierTasks = earlierTasksOf(db, task);
  if (!Array.isArray(earlierTasks)) return earlierTasks;
  const driver = services.drivers.find(({ name }) => name === agent.driver);
  if (!driver || !('send' in driver)) throw new Error(`this build of errand has no driver called ${agent.driver}`);

  const remoteTask = await driver.send({
    // The cluster accepts each id only once, and a fallback may be remote too.
    id: record.agentIndex === 0 ? task.id : `${task.id}-${record.agentIndex}`,
    spec: { ...spec, agent },
    destination,
    env: services.env,
    home,
    dependencies: earlierTasks,
    session: sessionsOf(db, task.conversation_id).get(conversationKindOf(agent)),
    recovered: isRecovering ? { earlier: record.relay } : undefined,
    signal,
    onAccepted: () => mirror.markAccepted(),
    onWaiting: (phase, step) => mirror.showWaiting(phase, step),
    onProgress: (progress) => mirror.showProgress(progress),
    warn: (text) => mirror.showAgentEvent({ type: 'warning', text }),
  });
  const steer = (text: string, id = 0) => {
    remoteTask.steer(text, id);
    return mirror.awaitSteer(text);
  };
  const ended = steers.forwardDuring({ steer }, remoteTask.ended);
  steers.offerPending();
  const end = await ended;
  mirror.giveUpOnSteers();
  await steers.offersAnswered();

  if (end.type === 'ending') return end.ending;
  const { outcome, shipment: patch } = end;
  context.dispatch({ type: 'remote', update: { type: 'outcome', outcome } });
  if (patch) await receivePatch(context, destination, patch);
  return { reason: outcome.exit_reason ?? 'runner_lost', error: outcome.error };
}

/** Puts the worker's changes in a worktree here, where `diff` and `merge` find them, or else in a file. */
async function receivePatch(context: AttemptContext, destination: Destination, patch: WorktreePatch): Promise<void> {
  const { services, task, spec, record, dispatch } = context;
  // A pool's entry that names no project works in the project of the task's folder, which need not be the sender's.
  const isFromFolder = agentOf(spec, record()).project === undefined;
  const { importChanges } = await loadWorktrees();
  try {
    const worktree = await importChanges(patch, {
      cwd: spec.cwd,
      taskId: task.id,
      root: spec.settings.worktree_root,
      leads: leadsOf(services.store.db, task),
      env: services.env,
      isSameProject:
        destination.pool !== undefined && (isFromFolder || destination.sender.project === destination.project),
      replaces: record().worktree,
    });
    dispatch({ type: 'remote', update: { type: 'patch_applied', worktree } });
  } catch (error) {
    const folder = join(services.store.home, 'patches');
    const patchFile = join(folder, `${task.id}.patch`);
    await mkdir(folder, { recursive: true, mode: 0o700 });
    await writeFile(patchFile, patch.patch, 'latin1');
    dispatch({ type: 'remote', update: { type: 'patch_saved', patchFile } });
    const warning = `its changes are in ${patchFile}, since they fit no checkout here: ${messageOf(error)}`;
    dispatch({ type: 'warnings', warnings: [warning] });
  }
}

/** Makes the task on this machine show what its worker reports: the transcript, the current step and the spending. */
class RemoteTaskMirror {
  readonly #context: AttemptContext;
  readonly #awaitedSteers: { text: string; resolve(isDelivered: boolean): void }[] = [];

  constructor(context: AttemptContext) {
    this.#context = context;
    this.#showLastSign('its launch', 0, context.spec.settings.inactivity);
  }

  async markAccepted(): Promise<void> {
    this.#update({ type: 'accepted' });
    await this.#context.recorder.save();
  }

  showWaiting(phase: Phase, step: string): void {
    const { recorder } = this.#context;
    if (recorder.currentStep.step === step) return;
    recorder.currentStep.set(phase, step);
    void recorder.save();
  }

  /** Resolves, once the progress is stored, with the `seq` of the last entry of the worker's transcript. */
  async showProgress({ seat: placement, entries, standing, spent }: RemoteProgress): Promise<number> {
    const { spec, recorder, record } = this.#context;
    if (record().relay?.task !== placement.task) this.#followPlacement(placement);
    const cursor = () => record().relay?.cursor ?? 0;
    for (const entry of entries.filter(({ seq }) => seq > cursor())) {
      this.#transcribe(entry, placement);
      this.#update({ type: 'transcribed', cursor: entry.seq });
      // The steer queue logs a delivered steer itself, and must get to do so before the entries that follow.
      if (entry.type === 'steer') await nextTick();
    }
    if (standing && standing.phase !== 'ending' && standing.phase !== 'ended') {
      const { phase, step, last_sign, quiet_seconds, window_seconds } = standing;
      const windowMs = window_seconds === null ? spec.settings.inactivity : window_seconds * 1000;
      const whereToAnswer = `needs approval in the inbox of ${placement.worker}`;
      const shown = phase === 'approval' ? step?.replace('needs approval', () => whereToAnswer) : step;
      recorder.currentStep.set(phase, shown);
      this.#showLastSign(last_sign ?? 'its launch', (quiet_seconds ?? 0) * 1000, windowMs);
    }
    this.#countSpending(spent);
    await recorder.save();
    return cursor();
  }

  showAgentEvent(event: AgentEvent): void {
    this.#context.recorder.observe(event);
    this.#context.dispatch({ type: 'agent', event });
  }

  /** Resolves true once the worker's transcript shows that the agent has this steer. */
  awaitSteer(text: string): Promise<boolean> {
    return new Promise((resolve) => this.#awaitedSteers.push({ text, resolve }));
  }

  giveUpOnSteers(): void {
    for (const { resolve } of this.#awaitedSteers.splice(0)) resolve(false);
  }

  #update(update: RemoteUpdate): void {
    this.#context.dispatch({ type: 'remote', update });
  }

  /** The placement is stored as the conversation's session, so that a resume goes to the same worker. */
  #followPlacement(placement: Placement): void {
    const { services, task, spec, recorder, record } = this.#context;
    void recorder.write(() => saveSession(services.store.db, task.conversation_id, agentOf(spec, record()), placement));
    this.#update({ type: 'placed', placement });
  }

  #transcribe({ seq: _seq, task_id: _id, at: _at, ...event }: LogEntry, { worker }: Placement): void {
    const { recorder } = this.#context;
    if (event.type === 'queued' || event.type === 'ended') return;
    if (event.type === 'started') recorder.log({ type: 'started', agent: `${event.agent} on ${worker}` });
    else if (event.type === 'prompt' || event.type === 'approval') recorder.log(event);
    else if (event.type !== 'steer') this.showAgentEvent(event);
    else {
      const start = event.text.slice(0, COMPARED_CHARACTERS);
      const index = this.#awaitedSteers.findIndex(({ text }) => text.slice(0, COMPARED_CHARACTERS) === start);
      if (index === -1) recorder.log(event);
      else this.#awaitedSteers.splice(index, 1)[0]?.resolve(true);
    }
  }

  #showLastSign(lastSign: string, quietMs: number, windowMs: number): void {
    const { monitor } = this.#context;
    monitor.watchdog.mirror({ lastSign, quietMs, windowMs }, monitor.now());
  }

  /** The budgets here also pay for the tasks that the remote task starts on its worker. */
  #countSpending(spent: RemoteProgress['spent']): void {
    const { services, task, record } = this.#context;
    const own = spendingBetween(record().relay?.counted, spent);
    const descendants = spendingBetween(record().relay?.descendants, spent.descendants);
    this.#update({ type: 'spent', spent });
    services.budgets.spend(task.id, {
      tokens: own.input + own.output + descendants.input + descendants.output,
      costUsd: own.costUsd + descendants.costUsd,
    });
  }
}
