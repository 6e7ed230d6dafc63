import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdtempSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { identify } from '../../src/processes/identity.ts';

const POLL_MS = 50;
const EXIT_MS = 10_000;

/**
 * Runs a command on a real terminal, as a person would: in a tmux server of its own, with the world's environment.
 * The world closes it when the test ends.
 */
export function openTerminal(world, command, { cwd = world.cwd, env = {}, columns = 160, rows = 50 } = {}) {
  const program = process.env.PATH.split(delimiter)
    .map((folder) => join(folder, 'tmux'))
    .find(existsSync);
  if (!program) throw new Error('This test needs tmux.');
  const server = ['-u', '-S', join(mkdtempSync(join(world.root, 'tmux-')), 'socket'), '-f', '/dev/null'];
  const options = { cwd, env: { ...world.env, SHELL: '/bin/sh', ...env }, encoding: 'utf8' };
  const tmux = (...args) => execFileSync(program, [...server, ...args], options);
  // The pane stays after its command has exited, so that the last screen and the exit code can be read.
  const keepPane = ['set-option', '-g', 'remain-on-exit', 'on', ';'];
  tmux('start-server', ';', ...keepPane, 'new-session', '-d', '-x', `${columns}`, '-y', `${rows}`, 'env', ...command);
  const pane = (field) => tmux('display-message', '-p', `#{${field}}`).trim();

  async function until(what, read, timeoutMs) {
    for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await sleep(POLL_MS)) {
      const value = read();
      if (value !== undefined) return value;
    }
    throw new Error(`Waited in vain for ${what}. The terminal shows:\n${terminal.screen()}`);
  }

  function exitCode() {
    if (pane('pane_dead') !== '1') return undefined;
    const [status, signal] = [pane('pane_dead_status'), pane('pane_dead_signal')];
    if (status || signal) return status ? Number(status) : 128 + Number(signal);
    // tmux can miss the command's SIGCHLD, and then collects its status only when another child exits.
    tmux('run-shell', '-b', ':');
    return undefined;
  }

  const terminal = {
    pid: Number(pane('pane_pid')),
    /** All that the terminal shows, with what has scrolled away. */
    screen: () => tmux('capture-pane', '-p', '-J', '-S', '-').trimEnd(),
    type: (text) => tmux('send-keys', '-l', '--', text),
    /** Keys by tmux's names, such as `Enter`, `Escape` and `C-c`. */
    press: (...keys) => tmux('send-keys', ...keys),
    /** Resolves with the screen once that has the text, or matches the pattern. */
    shows: (expected, timeoutMs = 120_000) =>
      until(
        expected,
        () => {
          const screen = terminal.screen();
          return (typeof expected === 'string' ? screen.includes(expected) : expected.test(screen))
            ? screen
            : undefined;
        },
        timeoutMs,
      ),
    /** Resolves with the command's exit code. */
    exited: (timeoutMs = 120_000) => until('the command to exit', exitCode, timeoutMs),
    /** Closes the window, so that the command gets SIGHUP. */
    close: () => void spawnSync(program, [...server, 'kill-server'], options),
  };
  world.onDestroy(async () => {
    terminal.close();
    // A program may still write to its home as it exits, while the world is removing that folder.
    for (let waited = 0; waited < EXIT_MS && identify(terminal.pid); waited += POLL_MS) await sleep(POLL_MS);
  });
  return terminal;
}
