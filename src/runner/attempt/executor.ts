import { existsSync } from 'node:fs';
import { setImmediate as nextTick } from 'node:timers/promises';
import {
  type AttemptEvent,
  type AttemptState,
  type Effect,
  type FinalEffect,
  initialState,
  isDecided,
  type WorkEffect,
} from '../../core/attempt/state.ts';
import { step } from '../../core/attempt/step.ts';
import { AwakeTimeClock } from '../../core/clock.ts';
import { messageOf } from '../../core/errors.ts';
import type { AgentEvent } from '../../core/events.ts';
import type { Ending } from '../../core/outcome.ts';
import { agentOf, hasFallback } from '../../core/record.ts';
import { quotaOf } from '../../core/scheduling.ts';
import { tryLabel } from '../../core/tries.ts';
import { waitAtMost } from '../../processes/run-shell.ts';
import { removeScratch } from '../../processes/scratch.ts';
import { keyVariablesOfBatch } from '../../store/batches.ts';
import { untilEnded } from '../../store/changes.ts';
import { type Control, removeControl } from '../../store/controls.ts';
import { exhaustedQuotas } from '../../store/quotas.ts';
import { descendantsOf, recordOf, specOf, type TaskRow } from '../../store/tasks.ts';
import { stopChildren } from '../../store/transitions.ts';
import { descendantsOfTry, isAnyTakenOver } from '../../store/tries.ts';
import { earlierTasksOf } from '../scheduler.ts';
import type { RunnerServices } from '../services.ts';
import { AgentSessionController } from './agent-session.ts';
import { ApprovalRequests } from './approvals.ts';
import { CheckRunner } from './checks.ts';
import { runSetup } from './commands.ts';
import type { AttemptContext } from './context.ts';
import { CostMeter, type Probes, WatchdogMonitor, watchForLoops } from './monitors.ts';
import { AttemptRecorder } from './recorder.ts';
import { followRemoteTask } from './remote.ts';
import { type AttemptResources, doubtsAboutAnswer, measureFiles, openAttemptResources } from './resources.ts';
import { SteerQueue } from './steers.ts';
import { discardTry } from './tries.ts';
import { prepareWorktree, reviewWorktree, tidySubagentsFolder, tidyWorktree } from './worktree.ts';

/** How long an agent gets to wind down by itself. An agent that has gone silent gets less. */
const GRACE_MS = 2500;
const SHORT_GRACE_MS = 300;
/** Made once, because the default reason of an abort takes a stack trace for every task. */
const ABORT_REASON = AbortSignal.abort().reason;
const MUST_FINISH: WorkEffect['type'][] = ['discard_try', 'prepare_worktree', 'send_to_worker'];

/**
 * Runs one attempt of a task. It decides nothing itself: it passes events to `step` in core/attempt, performs the
 * effects that come back, and passes the results of the task's work on as further events.
 */
export class AttemptExecutor {
  #state: AttemptState;
  readonly #context: AttemptContext;
  readonly #clock: AwakeTimeClock;
  readonly #aborter = new AbortController();
  readonly #costMeter: CostMeter;
  readonly #approvals: ApprovalRequests;
  readonly #watchForLoops: (event: AgentEvent) => void;
  readonly #probes: Probes = {
    transcriptSize: () => this.#session?.transcriptSize(),
    toolCpuMs: async (commands) =>
      (await (this.#checks?.copyProcesses ?? this.#resources?.processes)?.toolCpuMs(commands)) ?? 0,
  };
  #resources: AttemptResources | undefined;
  #session: AgentSessionController | undefined;
  #checks: CheckRunner | undefined;
  #lastSave: Promise<void> | undefined;
  #lastEffect: Promise<void> | undefined;
  /** An effect that the clean-up must wait for, however long it takes: making or removing a worktree, or following a worker. */
  #mustFinish: Promise<void> | undefined;
  #isAgentGone = false;
  /** Stops that came after the attempt was decided. They still count if the task goes back to the queue. */
  readonly #lateStops: Control[] = [];
  #resolve: (requeued: Promise<TaskRow | undefined>) => void = () => {};

  constructor(services: RunnerServices, task: TaskRow, isRecovering: boolean) {
    const { store } = services;
    const spec = specOf(store.db, task);
    const record = recordOf(store.db, task, spec);
    store.db.redactor.include(keyVariablesOfBatch(store.db, task.batch_id));
    this.#state = initialState(spec, record, isRecovering);
    this.#clock = new AwakeTimeClock(() => services.clock.now());

    const agent = agentOf(spec, record.nextTry ?? record);
    const agentName = spec.ask?.address ?? agent.name;
    const monitor = new WatchdogMonitor(this.#clock, spec.settings, agentName, record.activeMs);
    const recorder = new AttemptRecorder({
      store,
      task,
      monitor,
      state: () => this.#state,
      approvalStep: () => this.#approvals.step,
      onReplaced: () => this.interrupt({ reason: 'runner_lost', error: 'another process took its runner for dead' }),
    });
    const steers = new SteerQueue((delivered) => {
      recorder.log({ type: 'steer', text: delivered.text });
      this.#dispatch({ type: 'steer_delivered', text: delivered.text });
      void recorder.write(() => removeControl(store.db, delivered));
    });
    this.#context = {
      services,
      task,
      spec,
      isRecovering,
      signal: this.#aborter.signal,
      recorder,
      monitor,
      steers,
      record: () => this.#state.record,
      dispatch: (event) => this.#dispatch(event),
      askPerson: (request, withdrawn) => this.#approvals.request(request, withdrawn),
    };
    this.#approvals = new ApprovalRequests(this.#context);
    this.#costMeter = new CostMeter(spec.settings.prices, agent, {
      model: () => this.#state.record.model,
      addCost: (usd) => this.#dispatch({ type: 'cost', usd }),
      spend: (spending) => services.budgets.spend(task.id, spending),
    });
    this.#watchForLoops = watchForLoops({
      tellAgent: (text) => steers.sendUntracked(text),
      warn: (text) => this.#onAgentEvent({ type: 'warning', text }),
      end: (ending) => this.interrupt(ending),
      probes: this.#probes,
      onToolCallFinished: services.onToolCallFinished,
    });
  }

  /** Resolves once the task's outcome is stored, or with the task's row if it went back to the queue instead. */
  run(): Promise<TaskRow | undefined> {
    const { services, task, spec, recorder, monitor } = this.#context;
    const { record } = this.#state;
    const overBudget = services.budgets.open(task, spec);
    return new Promise((resolve) => {
      this.#resolve = resolve;
      const { name } = agentOf(spec, record.nextTry ?? record);
      const label = tryLabel(spec, record);
      recorder.log({ type: 'started', agent: label ? `${name} (${label})` : name });
      this.#dispatch({ type: 'started', worktreeExists: !!record.worktree && existsSync(record.worktree.path) });
      if (overBudget) this.interrupt(overBudget);
      // The ceiling may have passed during the last try's clean-up, and the first tick would be too late to keep its work.
      if (record.nextTry) monitor.check(this.#probes, (ending) => this.interrupt(ending));
    });
  }

  /** Ends the task from outside, unless something else already has. */
  interrupt(ending: Ending): void {
    this.#dispatch({ type: 'interrupted', ending });
  }

  obey(control: Control): void {
    if (control.kind === 'steer') this.#context.steers.add(control);
    else if (isDecided(this.#state)) this.#lateStops.push(control);
    else this.interrupt({ reason: 'stopped', error: control.text });
  }

  /** The steers and stops that had no effect on this attempt, and so still apply if the task was queued again. */
  unusedControls(): Control[] {
    return [...this.#context.steers.pending, ...this.#lateStops];
  }

  /** Whether the task is waiting for tasks that it started. */
  get isWaiting(): boolean {
    return this.#context.monitor.watchdog.isWaiting;
  }

  /** A remote task waits on its worker, which only reports the phase. */
  get isAwaitingApproval(): boolean {
    return this.#state.stage.name === 'awaiting_approval' || this.#context.recorder.currentStep.phase === 'approval';
  }

  /** Called several times a second. The task's clock pauses while the task is held, as `heldTasks` decides. */
  tick(runningTasks: number, isHeld: boolean): void {
    const { monitor, recorder } = this.#context;
    this.#clock.setPaused(isHeld);
    if (!isDecided(this.#state)) monitor.check(this.#probes, (ending) => this.interrupt(ending));
    recorder.tick(runningTasks);
  }

  #dispatch(event: AttemptEvent): void {
    const { state, effects } = step(this.#state, event);
    this.#state = state;
    for (const effect of effects) this.#perform(effect);
  }

  #perform(effect: Effect): void {
    switch (effect.type) {
      case 'save':
        this.#lastSave = this.#context.recorder.save();
        break;
      case 'abort':
        this.#aborter.abort(ABORT_REASON);
        break;
      case 'ask_person':
      case 'answer_agent':
        this.#approvals.perform(effect);
        break;
      case 'clean_up':
        this.#cleanUp(effect.ending).catch((error) => this.#resolve(Promise.reject(error)));
        break;
      case 'store_outcome':
      case 'requeue':
        this.#resolve(this.#finish(effect));
        break;
      default:
        this.#lastEffect = this.#work(effect)
          .then((result) => result && this.#dispatch(result))
          .catch((error) => this.#dispatch({ type: 'effect_failed', error: messageOf(error) }));
        if (MUST_FINISH.includes(effect.type)) this.#mustFinish = this.#lastEffect;
    }
  }

  /** Performs one effect of the task's work, and gives the event that reports its result. */
  async #work(effect: WorkEffect): Promise<AttemptEvent | undefined> {
    const context = this.#context;
    // These two are needed even by a task that is already ending: to measure its files, or to stop it on its worker.
    if (effect.type === 'reopen_folder') return void this.#openResources();
    if (effect.type === 'send_to_worker') {
      return { type: 'remote_ended', ending: await followRemoteTask(context, effect.destination) };
    }
    // `inspect` is an attempt's first work. A stop that is already in the store gets the chance to arrive before it.
    if (effect.type === 'inspect') await nextTick();
    else await this.#lastSave;
    // The record no longer names the last try's worktree, so that goes even if the task is ending.
    if (effect.type === 'discard_try') return discardTry(context);
    if (isDecided(this.#state)) return undefined;

    switch (effect.type) {
      case 'inspect':
        return this.#inspect();
      case 'prepare_worktree':
        await prepareWorktree(context, effect);
        return { type: 'worktree_ready' };
      case 'run_setup':
        return { type: 'setup_ended', ...(await runSetup(context, this.#openResources(), effect)) };
      case 'prepare_checks':
        return this.#checkRunner().prepare();
      case 'load_conversation': {
        const { agentRemembers, childrenBeforeCrash: children } = this.#sessionController();
        return { type: 'conversation_loaded', agentRemembers, children };
      }
      case 'send_prompt':
        return { type: 'turn_ended', end: await this.#sessionController().turn(effect.prompt), now: Date.now() };
      case 'check_schema': {
        const { checkOutput } = await import('../../config/output-schema.ts');
        return { type: 'schema_checked', result: await checkOutput(effect.schema, effect.answer) };
      }
      case 'run_verify':
        return this.#checkRunner().runVerify(effect.command);
      case 'await_baseline':
        await this.#checkRunner().awaitBaseline();
        return { type: 'baseline_awaited' };
      case 'rerun_check':
        return this.#checkRunner().rerun(effect.command, effect.isHidden);
      case 'run_hidden':
        return this.#checkRunner().runHidden(effect.command);
    }
  }

  #inspect(): AttemptEvent {
    const { services, task, spec } = this.#context;
    const { record } = this.#state;
    const { db } = services.store;
    return {
      type: 'inspected',
      earlierTasks: earlierTasksOf(db, task),
      folderExists: existsSync(spec.cwd),
      // A task with no fallback is not admitted at all while its quota is used up.
      isOutOfQuota: hasFallback(spec, record) && exhaustedQuotas(db, Date.now()).has(quotaOf(agentOf(spec, record))),
      isTakenOver: record.nextTry !== undefined && isAnyTakenOver(db, descendantsOfTry(db, task, record)),
    };
  }

  #openResources(): AttemptResources {
    this.#resources ??= openAttemptResources(this.#context);
    return this.#resources;
  }

  #checkRunner(): CheckRunner {
    this.#checks ??= new CheckRunner(this.#context, this.#openResources());
    return this.#checks;
  }

  #sessionController(): AgentSessionController {
    this.#session ??= new AgentSessionController(this.#context, this.#openResources(), (event) =>
      this.#onAgentEvent(event),
    );
    return this.#session;
  }

  #onAgentEvent(event: AgentEvent): void {
    if (this.#isAgentGone) return;
    const { monitor, recorder } = this.#context;
    monitor.watchdog.observe(event, monitor.now());
    this.#resources?.changes.observe(event);
    recorder.observe(event);
    this.#dispatch({ type: 'agent', event });
    if (event.type === 'usage') this.#costMeter.count(event);
    this.#watchForLoops(event);
  }

  async #cleanUp(ending: Ending | undefined): Promise<void> {
    const context = this.#context;
    await Promise.all([this.#endAgent(ending?.reason === 'inactivity'), this.#endChildren()]);
    const resources = this.#resources;
    if (resources) {
      await measureFiles(context, resources);
      await reviewWorktree(context, resources, ending);
    }
    if (ending) {
      // The answer is compared with the files before `tidyWorktree`, which may remove them.
      const doubts = await doubtsAboutAnswer(context, resources);
      await tidyWorktree(context);
      this.#dispatch({ type: 'warnings', warnings: doubts });
    }
    if (resources) tidySubagentsFolder(context, resources);
    this.#dispatch({ type: 'cleaned_up' });
  }

  async #endAgent(isSilent: boolean): Promise<void> {
    await waitAtMost(isSilent ? SHORT_GRACE_MS : GRACE_MS, this.#session?.close());
    this.#aborter.abort(ABORT_REASON);
    await this.#mustFinish;
    await this.#resources?.processes.endAll();
    await this.#checks?.close();
    this.#resources?.connection.close();
    await waitAtMost(SHORT_GRACE_MS, this.#lastEffect);
    this.#isAgentGone = true;
    await this.#costMeter.priceLookup;
  }

  async #endChildren(): Promise<void> {
    const { services, task, recorder } = this.#context;
    const { store } = services;
    if (!descendantsOf(store.db, task).some((child) => child.ended_at === null)) return;
    const children = await recorder.write(() => stopChildren(store.db, task), { notify: true });
    await untilEnded(store, children ?? [], {});
  }

  async #finish(effect: FinalEffect): Promise<TaskRow | undefined> {
    const { services, task, recorder } = this.#context;
    const requeued = await recorder.finish(effect);
    services.budgets.close(task.id);
    await removeScratch(task.id).catch(() => {});
    return requeued;
  }
}
