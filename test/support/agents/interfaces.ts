// The terminal interfaces of the real programs, brought up as for someone who has used each before.

import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { openTerminal } from '../terminal.ts';

/** An Enter that comes sooner after the text is taken for a line break in a paste. */
const PASTE_MS = 200;

/** For each program: how to skip what it asks at its first start, and what it shows once it takes input. */
const INTERFACES = {
  claude: {
    prepare(world, folders) {
      const path = join(world.home, '.claude.json');
      const state = existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')) : {};
      const trusted = Object.fromEntries(folders.map((folder) => [folder, { hasTrustDialogAccepted: true }]));
      const answers = {
        hasCompletedOnboarding: true,
        theme: 'dark',
        customApiKeyResponses: { approved: [world.env.ANTHROPIC_API_KEY.slice(-20)], rejected: [] },
        projects: { ...state.projects, ...trusted },
      };
      world.write(path, JSON.stringify({ ...state, ...answers }, null, 2));
    },
    ready: /^─+\n❯/m,
  },
  codex: {
    prepare(world, folders) {
      const path = join(world.home, '.codex/config.toml');
      const settings = world.read(path);
      const tables = folders.map((folder) => `[projects.${JSON.stringify(folder)}]`);
      const missing = tables.filter((table) => !settings.includes(table));
      world.write(path, settings + missing.map((table) => `${table}\ntrust_level = "trusted"\n`).join(''));
      world.onDestroy(() => stopCodexDaemon(world));
    },
    // The footer names the model once the thread has started.
    ready: /^ +\S+ \w+ · [/~]/m,
  },
  gemini: {
    prepare(world, folders) {
      const trusted = Object.fromEntries(folders.map((folder) => [folder, 'TRUST_FOLDER']));
      world.write(join(world.home, '.gemini/trustedFolders.json'), JSON.stringify(trusted));
    },
    ready: /Type your message/,
  },
  opencode: { prepare() {}, ready: /ctrl\+p/ },
};

/**
 * Answers in advance what a program asks at its first start, and has it trust `folders`. Call it after `useRealAgents`.
 * It is enough for a test in which something else starts the program.
 */
export function prepareInterface(world, name, folders = [world.cwd]) {
  INTERFACES[name].prepare(world, folders);
}

/** Starts a program's interface, and resolves once it takes input. The options are also those of `openTerminal`. */
export function openInterface(world, name, { args = [], ...options } = {}) {
  prepareInterface(world, name, [options.cwd ?? world.cwd]);
  return untilReady(openTerminal(world, [name, ...args], options), name);
}

/** Waits until the program on a terminal takes input. Gives the terminal, with `say` and `quit`. */
export async function untilReady(terminal, name) {
  await terminal.shows(INTERFACES[name].ready);
  const timesShown = (text) => terminal.screen().split(text).length - 1;
  /** Types one short line and sends it. */
  async function say(text) {
    const before = timesShown(text);
    terminal.type(text);
    await terminal.shows({ test: () => timesShown(text) > before, toString: () => text });
    await sleep(PASTE_MS);
    terminal.press('Enter');
  }
  /** Leaves as a person would, and resolves with the exit code. */
  async function quit() {
    await say('/exit');
    return terminal.exited();
  }
  return { ...terminal, say, quit };
}

/** Codex's interface starts a daemon and an updater, which outlive it. Each leads a process group. */
function stopCodexDaemon(world) {
  for (const name of ['daemon-updater.pid', 'daemon.pid']) {
    const path = join(world.home, '.codex/app-server-daemon', name);
    if (!existsSync(path)) continue;
    const { pid } = JSON.parse(readFileSync(path, 'utf8'));
    rmSync(path);
    try {
      process.kill(-pid, 'SIGKILL');
    } catch (error) {
      if (error.code !== 'ESRCH') throw error;
    }
  }
}
