import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { program } from './programs.ts';

const ip = (...args) => execFileSync(program('ip'), args);
let hosts = 0;

/**
 * A simulated computer, with its own network and process namespaces. It has two links to the tests' network, one for
 * Temporal and one for the model, so that a test can cut off Temporal while the agents keep working.
 */
export class NetworkHost {
  #subnet = `10.${process.env.VITEST_POOL_ID ?? 0}.${++hosts}`;
  #name = `v${process.pid}-${hosts}`;
  #init;
  /** The addresses at which this host reaches the tests' servers. */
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
    this.#addLink('t', 1);
    this.#addLink('m', 5);
  }

  get isOn() {
    return this.#init !== undefined;
  }

  /** A process that is in this host's network. */
  get pid() {
    return this.#init.pid;
  }

  /** The prefix that makes a command run on this host, in `folder`. */
  entry(folder = '/') {
    const nsFolder = `/proc/${this.#init.pid}/ns`;
    const namespaces = [`--net=${nsFolder}/net`, `--mount=${nsFolder}/mnt`, `--pid=${nsFolder}/pid_for_children`];
    return [program('nsenter'), ...namespaces, program('env'), '-C', folder];
  }

  run(name, ...args) {
    const [command, ...rest] = this.entry();
    execFileSync(command, [...rest, program(name), ...args]);
  }

  /** Drops the packets to and from Temporal, without closing any connection. */
  cutOff() {
    ip('link', 'set', `${this.#name}t`, 'down');
  }

  reconnect() {
    ip('link', 'set', `${this.#name}t`, 'up');
  }

  /** The links are deleted before the processes end, so that no connection is closed cleanly. */
  async powerOff() {
    const init = this.#init;
    this.#init = undefined;
    if (!init) return;
    for (const link of 'tm') ip('link', 'delete', `${this.#name}${link}`);
    init.stdin.end();
    await once(init, 'exit');
  }

  #addLink(link, near) {
    const name = `${this.#name}${link}`;
    ip('link', 'add', 'name', name, 'type', 'veth', 'peer', 'name', `eth${near}`, 'netns', String(this.#init.pid));
    ip('address', 'add', `${this.#subnet}.${near}/30`, 'dev', name);
    ip('link', 'set', name, 'up');
    this.run('ip', 'address', 'add', `${this.#subnet}.${near + 1}/30`, 'dev', `eth${near}`);
    this.run('ip', 'link', 'set', `eth${near}`, 'up');
  }
}
