import { setFlagsFromString } from 'node:v8';

/** Once a flag has changed, Node compiles its own modules afresh. By this time, most of those that a task needs are loaded. */
const DELAY_MS = 40;

/**
 * Suits V8 to a process that holds many tasks. These flags are V8's own, and may go in any release. On the command line,
 * one that is gone would keep the runner from starting, whereas here it only adds a line to the log. Each only steers a
 * heuristic: a flag that switches off a part of the collector can crash a V8 that is already running.
 */
export function tuneV8(): void {
  setTimeout(() => {
    // The young generation keeps the size that it has reached. By default it would grow by some 30 MB under load.
    setFlagsFromString('--semi-space-growth-factor=1');
    // A task's objects outlive the young generation. By default the heap may grow to four times what is live before they go.
    setFlagsFromString('--heap-growing-percent=40');
    // The runner's time is spread over many functions, so inlining costs the compiler more than it saves.
    setFlagsFromString('--no-turbo-inlining');
  }, DELAY_MS).unref();
}
