import { parseDocuments } from '../config/documents/parse.ts';
import { nameOfFile, readTextFile } from '../config/text-file.ts';
import type { Delegation, Receipt, SubmitOptions } from '../core/delegation.ts';
import { ErrandError, refusalOf } from '../core/errors.ts';
import { isRecord, type JsonObject } from '../core/json.ts';
import type { CallOptions } from '../core/requests.ts';
import { plural, shortId } from '../core/text.ts';
import { currentFolder, withDelegation } from './connect.ts';
import { EXIT, exitCodeOf, trapInterrupts, unlessInterrupted } from './exit.ts';
import { printNote } from './output.ts';
import { printOutcomes } from './print-outcomes.ts';
import { openProgress, type ProgressDisplay, stopAndWait, waitWithProgress } from './wait.ts';
import type { WorkFlags } from './work/flags.ts';

/** One way to start work. `read` gathers the input, and may be cut short; once `submit` is called, it is seen through. */
export interface Submission<Request> {
  read(settings: CallOptions): Request | Promise<Request>;
  submit(errand: Delegation, request: Request, options: SubmitOptions): Promise<Receipt>;
}

/** Submits the work, follows it as the flags say, prints its outcomes and sets the exit code. */
export function submitAndReport<Request>(flags: WorkFlags, work: Submission<Request>): Promise<void> {
  const { detach, wait, trust, id: key, output_schema, ...settings } = flags;
  if (key === '') throw new ErrandError('invalid_input', '--id needs a key that is not empty.');
  const interrupted = trapInterrupts();
  const read = async () =>
    work.read(output_schema === undefined ? settings : { ...settings, output_schema: await readSchema(output_schema) });

  return withDelegation(
    async (errand, entrance) => {
      entrance.warmUp();
      const ready = await unlessInterrupted(Promise.all([read(), openProgress()]), interrupted);
      // An open stdin would keep the process alive.
      if (!ready) process.exit(EXIT.interrupted);
      const [request, progress] = ready;

      const receipt = await work.submit(errand, request, { key });
      process.exitCode = EXIT.failed;
      await waitAndPrint(errand, receipt, { detach, timeoutMs: wait, interrupted, progress }).catch(
        (error: unknown) => {
          const { code, message } = refusalOf(error);
          throw new ErrandError(code, `${message}\nThe work was accepted: errand wait ${receipt.batch_id}`);
        },
      );
    },
    { trust },
  );
}

async function waitAndPrint(
  errand: Delegation,
  receipt: Receipt,
  options: { detach?: boolean; timeoutMs?: number; interrupted: AbortSignal; progress: ProgressDisplay },
): Promise<void> {
  const { detach, interrupted } = options;
  const ids = [receipt.batch_id];
  const batch = `batch ${shortId(receipt.batch_id)} (${plural(receipt.task_ids.length, 'task')})`;
  if (receipt.joined) printNote(`This key was used before, so nothing new was started: joining ${batch}.`);
  else if (!detach) printNote(`Started ${batch}.`);

  let outcome = detach ? await errand.show(ids) : await waitWithProgress(errand, ids, options);
  // Tasks that an earlier command started are not this one's to stop.
  if (interrupted.aborted && !receipt.joined) outcome = await stopAndWait(errand, ids);

  if (interrupted.aborted) process.exitCode = EXIT.interrupted;
  else process.exitCode = detach ? EXIT.ok : exitCodeOf(outcome);
  await printOutcomes(errand, outcome);
}

/** A goal or a message as it was typed, or stdin for `-`. */
export async function readPrompt<Text extends string | undefined>(text: Text): Promise<Text | string> {
  return text === '-' ? readInput(text) : text;
}

/** `--context`, or the text of `--context-file`. */
export async function readContext(text: string | undefined, file: string | undefined): Promise<string | undefined> {
  return file === undefined ? text : readInput(file);
}

/** `--output-schema`: JSON, or the name of a JSON or YAML file. */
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
