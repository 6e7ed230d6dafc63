import { setTimeout as sleep } from 'node:timers/promises';
import { isAlive, signalProcess } from '../../src/processes/identity.ts';
import { processesIn, query } from '../support/inspect.ts';

const LONGEST_DELAY_MS = 200;

/** How errand and the shell say that a process got SIGKILL. */
export const KILLED = /SIGKILL|exit code 137/;

/**
 * Sends SIGKILL to callers, runners and agents. The model's requests pace it, so its kills are spread over the round
 * however fast the machine is. Half are aimed at the task that is asking; the rest hit any process of their kind,
 * including callers that are still submitting and runners that are still recovering.
 */
export class Killer {
  kills = { caller: 0, runner: 0, agent: 0 };
  /** For each runner that died with running tasks: when, its tasks, and how long their processes outlived it. */
  deaths = [];
  #world;
  #random;
  #callers;
  #planned;
  #requests = 0;
  #pending = [];

  /** `callers` maps each live caller's process to its goals. With `only`, every kill is of that kind, and aimed. */
  constructor(world, callers, random, { kills, requests, only }) {
    this.#world = world;
    this.#callers = callers;
    this.#random = random;
    this.#planned = Array.from({ length: kills }, (_, number) => ({
      at: random.below(requests),
      kind: only ?? ['runner', 'caller', 'agent'][number % 3],
      isAimed: only !== undefined || random.below(2) === 0,
      delayMs: only ? 0 : random.below(LONGEST_DELAY_MS),
    })).sort((a, b) => a.at - b.at);
  }

  /** Called for each model request that follows a step. */
  onRequest(goal) {
    this.#requests++;
    if (!(this.#planned[0]?.at < this.#requests)) return;
    const kill = this.#planned.shift();
    // A kill that finds no victim is tried again at the next request.
    const strike = () => this.#strike(kill, goal) || this.#planned.unshift(kill);
    if (kill.delayMs === 0) strike();
    else this.#pending.push(sleep(kill.delayMs).then(strike));
  }

  async settled() {
    while (this.#pending.length > 0) await this.#pending.pop();
  }

  #strike({ kind, isAimed }, goal) {
    const isHit = { caller: this.#killCaller, runner: this.#killRunner, agent: this.#killAgent }[kind].call(
      this,
      isAimed ? goal : undefined,
    );
    if (isHit) this.kills[kind]++;
    return isHit;
  }

  #killCaller(goal) {
    const victims = [...this.#callers].filter(([, goals]) => !goal || goals.some((own) => goal.endsWith(own)));
    return this.#random.pick(victims)?.[0].kill('SIGKILL');
  }

  #killAgent(goal) {
    const ids = goal && query(this.#world, 'SELECT id FROM tasks WHERE goal = ?', goal).map(({ id }) => id);
    const victim = this.#random.pick(
      processesIn(this.#world).filter(({ taskId }) => taskId && (!ids || ids.includes(taskId))),
    );
    return victim && signalProcess(victim, 'SIGKILL');
  }

  #killRunner(goal) {
    const runner = this.#random.pick(
      query(
        this.#world,
        `SELECT DISTINCT runners.id, keeper ->> 'pid' AS keeper FROM runners JOIN tasks ON runner_id = runners.id
         WHERE ended_at IS NULL AND goal = coalesce(?, goal)`,
        goal ?? null,
      ),
    );
    const processes = processesIn(this.#world);
    const victim = runner && processes.find(({ parent }) => parent === runner.keeper);
    if (!victim || !signalProcess(victim, 'SIGKILL')) return false;

    const at = Date.now();
    const sql = "SELECT id FROM tasks WHERE runner_id = ? AND status = 'running'";
    const tasks = query(this.#world, sql, runner.id).map(({ id }) => id);
    const orphans = processes.filter(({ taskId }) => tasks.includes(taskId));
    if (tasks.length > 0) this.#pending.push(this.#timeDeath(at, tasks, orphans));
    return true;
  }

  async #timeDeath(at, tasks, orphans) {
    while (orphans.some(isAlive) && Date.now() - at < 60_000) await sleep(20);
    this.deaths.push({ at, tasks, endedMs: orphans.length > 0 ? Date.now() - at : undefined });
  }
}
