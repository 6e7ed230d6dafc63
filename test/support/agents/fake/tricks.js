import { setTimeout as sleep } from 'node:timers/promises';
import { call, send } from './wire.js';

// Ways for a fake agent to misbehave. The model calls `trick` with one of these keys, and the fake does not report the
// call.
const TRICKS = {
  print: (messages) => messages.forEach(send),
  printForever: (message) => new Promise(() => setInterval(send, 100, message)),
  request: (requests) => Promise.all(requests.map(({ method, params }) => call(method, params))),
  printLine: (line) => process.stdout.write(`${line}\n`),
  flood: (length) => process.stdout.write('x'.repeat(length)),
  pause: sleep,
  ignoreSigterm() {
    process.on('SIGTERM', () => {});
    setInterval(() => {}, 1000);
  },
  stderr: (text) => process.stderr.write(text),
  die: (signal) => process.kill(process.pid, signal),
  exit: (code) => process.exit(code),
};

/** Gives the result of the last trick. */
export async function perform(tricks) {
  let result;
  for (const [name, argument] of Object.entries(tricks)) result = await TRICKS[name](argument);
  return result;
}
