import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { program } from './programs.ts';

const ip = (...args) => execFileSync(program('ip'), args);
let hosts = 0;

/**
 * A computer with its own network and processes. Two cables lead from it to the tests' network, one for Temporal and
 * one for the model, so that the first can be cut while its agents work on.
 */
export class Host {
  #subnet = `10.${process.env.VITEST_POOL_ID ?? 0}.${++hosts}`;
  #name = `v${process.pid}-${hosts}`;
  #init;
  /** Where it finds the tests' servers. */
  temporalIp = `${this.#subnet}.1`;
  modelIp = `${this.#subnet}.5`;

  async boot() {
    if (!process.env.HAS_OWN_NETWORK) throw new Error('Run this by `npm run test:cluster`, which gives it a network.');
    // The shell reaps orphans, and takes every process with it when its input ends.
    const namespaces = ['--net', '--pid', '--fork', '--kill-child', '--mount-proc'];
    this.#init = spawn(program('unshare'), [...namespaces, 'bash', '-c', 'echo; cat; :'], {
      stdio: ['pipe', 'pipe', 'inherit'],
    });
    await once(this.#init.stdout, 'readable');
    this.run('ip', 'link', 'set', 'lo', 'up');
    this.#plug('t', 1);
    this.#plug('m', 5);
  }

  get isOn() {
    return this.#init !== undefined;
  }

  /** The command that runs another one here, in `folder`. */
  entry(folder = '/') {
    const of = `/proc/${this.#init.pid}/ns`;
    const namespaces = [`--net=${of}/net`, `--mount=${of}/mnt`, `--pid=${of}/pid_for_children`];
    return [program('nsenter'), ...namespaces, program('env'), '-C', folder];
  }

  run(name, ...args) {
    const [command, ...rest] = this.entry();
    execFileSync(command, [...rest, program(name), ...args]);
  }

  /** Packets are dropped, and nobody is told. */
  cutOff() {
    ip('link', 'set', `${this.#name}t`, 'down');
  }

  reconnect() {
    ip('link', 'set', `${this.#name}t`, 'up');
  }

  /** The cables go first, so that no connection is closed in good order. */
  async powerOff() {
    const init = this.#init;
    this.#init = undefined;
    if (!init) return;
    for (const cable of 'tm') ip('link', 'delete', `${this.#name}${cable}`);
    init.stdin.end();
    await once(init, 'exit');
  }

  #plug(cable, near) {
    const name = `${this.#name}${cable}`;
    ip('link', 'add', 'name', name, 'type', 'veth', 'peer', 'name', `eth${near}`, 'netns', String(this.#init.pid));
    ip('address', 'add', `${this.#subnet}.${near}/30`, 'dev', name);
    ip('link', 'set', name, 'up');
    this.run('ip', 'address', 'add', `${this.#subnet}.${near + 1}/30`, 'dev', `eth${near}`);
    this.run('ip', 'link', 'set', `eth${near}`, 'up');
  }
}
