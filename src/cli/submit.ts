// What delegate, run, ask and resume have in common: read the input, submit the request, wait, and print the outcomes.

import { parseDocuments } from '../config/documents/parse.ts';
import { nameOfFile, readTextFile } from '../config/text-file.ts';
import type { DelegationApi, Receipt, SubmitOptions } from '../core/delegation.ts';
import { describeError, ErrandError } from '../core/errors.ts';
import { isRecord, type JsonObject } from '../core/json.ts';
import type { CallOptions } from '../core/requests.ts';
import { plural, shortId } from '../core/text.ts';
import { currentFolder, withDelegation } from './connect.ts';
import { EXIT, exitCodeOf, trapInterrupts, unlessInterrupted } from './exit.ts';
import type { SubmitFlags } from './flags.ts';
import { printNote } from './output.ts';
import { printOutcomes } from './print-outcomes.ts';
import { openProgress, type ProgressDisplay, stopAndWait, waitWithProgress } from './wait.ts';

/** The two steps that differ between the commands that start tasks. */
export interface Submission<Request> {
  /** Builds the request from the flags, files and stdin. Ctrl-C may abandon this step. */
  read(settings: CallOptions): Request | Promise<Request>;
  /** Calls the `DelegationApi`. Ctrl-C never abandons this step, so the command always knows what it has started. */
  submit(delegation: DelegationApi, request: Request, options: SubmitOptions): Promise<Receipt>;
}

/** Submits a request, waits as the flags say, prints the outcomes and sets the exit code. */
export function submitAndReport<Request>(flags: SubmitFlags, submission: Submission<Request>): Promise<void> {
  const { detach, wait, trust, id: key, output_schema, ...settings } = flags;
  if (key === '') throw new ErrandError('invalid_input', '--id needs a key that is not empty.');
  const interrupted = trapInterrupts();

  async function readRequest(): Promise<Request> {
    if (output_schema === undefined) return submission.read(settings);
    return submission.read({ ...settings, output_schema: await readSchema(output_schema) });
  }

  return withDelegation(
    async (delegation, handle) => {
      handle.warmUp();
      const ready = await unlessInterrupted(Promise.all([readRequest(), openProgress()]), interrupted);
      // Returning would not be enough, because an unfinished read of stdin keeps the process alive.
      if (!ready) process.exit(EXIT.interrupted);
      const [request, progress] = ready;

      const receipt = await submission.submit(delegation, request, {
        key,
        attended: !detach && progress?.ask !== undefined,
      });
      // The tasks are stored, so a later error must not exit with the code that says nothing was started.
      process.exitCode = EXIT.failed;
      try {
        await waitAndPrint(delegation, receipt, { detach, timeoutMs: wait, interrupted, progress });
      } catch (error) {
        const { code, message } = describeError(error);
        throw new ErrandError(code, `${message}\nThe work was accepted: errand wait ${receipt.batch_id}`);
      }
    },
    { trust },
  );
}

async function waitAndPrint(
  delegation: DelegationApi,
  receipt: Receipt,
  options: { detach?: boolean; timeoutMs?: number; interrupted: AbortSignal; progress?: ProgressDisplay },
): Promise<void> {
  const { detach, interrupted } = options;
  const ids = [receipt.batch_id];
  const batch = `batch ${shortId(receipt.batch_id)} (${plural(receipt.task_ids.length, 'task')})`;
  if (receipt.joined) printNote(`This key was used before, so nothing new was started: joining ${batch}.`);
  else if (!detach) printNote(`Started ${batch}.`);

  let outcome = detach ? await delegation.show(ids) : await waitWithProgress(delegation, ids, options);
  // Ctrl-C stops the tasks only if this command started them, and not if it joined the batch of an earlier command.
  if (interrupted.aborted && !receipt.joined) outcome = await stopAndWait(delegation, ids);

  if (interrupted.aborted) process.exitCode = EXIT.interrupted;
  else process.exitCode = detach ? EXIT.ok : exitCodeOf(outcome);
  await printOutcomes(delegation, outcome);
}

/** Returns a goal or a message as it was typed, or reads stdin if it is `-`. */
export async function readPrompt<Text extends string | undefined>(text: Text): Promise<Text | string> {
  return text === '-' ? readInput(text) : text;
}

/** Returns the value of `--context`, or reads the file that `--context-file` names. */
export async function readContext(text: string | undefined, file: string | undefined): Promise<string | undefined> {
  return file === undefined ? text : readInput(file);
}

/** Reads the value of `--output-schema`, which is either JSON or the name of a JSON or YAML file. */
export async function readSchema(source: string): Promise<JsonObject> {
  const inline = source.trimStart().startsWith('{');
  const name = inline ? '--output-schema' : nameOfFile(source);
  const text = inline ? source : await readInput(source);
  const [schema, ...others] = await parseDocuments(text, name, 'invalid_input');
  if (isRecord(schema?.value) && others.length === 0) return schema.value as JsonObject;
  throw new ErrandError('invalid_input', `${name} must hold one JSON Schema, such as {"type": "object"}.`);
}

export function refuseSecondStdinRead(file: string): void {
  if (file !== '-' || !process.stdin.readableEnded) return;
  throw new ErrandError('invalid_input', 'Only one input can be read from stdin. Give the others as text or files.');
}

function readInput(file: string): Promise<string> {
  refuseSecondStdinRead(file);
  return readTextFile(file, currentFolder());
}
