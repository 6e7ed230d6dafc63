import type { Delegation, Receipt, SubmitOptions } from '../../core/delegation.ts';
import { ErrandError, refusalOf } from '../../core/errors.ts';
import type { CallOptions } from '../../core/requests.ts';
import { plural, shortId } from '../../core/text.ts';
import { withErrand } from '../connect.ts';
import { EXIT, exitCodeOf } from '../exit-codes.ts';
import { trapInterrupts, unlessInterrupted } from '../interrupts.ts';
import { note } from '../output.ts';
import type { WorkFlags } from './flags.ts';
import { follow, stopAndWait } from './follow.ts';
import { readSchema } from './inputs.ts';
import { openProgress, type Progress } from './progress.ts';
import { printOutcomes } from './report.ts';

/** One way to start work. `read` gathers the input, and may be cut short; once `submit` is called, it is seen through. */
export interface Work<Request> {
  read(settings: CallOptions): Request | Promise<Request>;
  submit(errand: Delegation, request: Request, options: SubmitOptions): Promise<Receipt>;
}

/** Submits the work, follows it as the flags say, prints its outcomes and sets the exit code. */
export function startWork<Request>(flags: WorkFlags, work: Work<Request>): Promise<void> {
  const { detach, wait, trust, id: key, output_schema, ...settings } = flags;
  if (key === '') throw new ErrandError('invalid_input', '--id needs a key that is not empty.');
  const interrupted = trapInterrupts();
  const read = async () =>
    work.read(output_schema === undefined ? settings : { ...settings, output_schema: await readSchema(output_schema) });

  return withErrand(
    async (errand, entrance) => {
      entrance.warmUp();
      const ready = await unlessInterrupted(Promise.all([read(), openProgress()]), interrupted);
      // An open stdin would keep the process alive.
      if (!ready) process.exit(EXIT.interrupted);
      const [request, progress] = ready;

      const receipt = await work.submit(errand, request, { key });
      process.exitCode = EXIT.failed;
      await seeThrough(errand, receipt, { detach, timeoutMs: wait, interrupted, progress }).catch((error: unknown) => {
        const { code, message } = refusalOf(error);
        throw new ErrandError(code, `${message}\nThe work was accepted: errand wait ${receipt.batch_id}`);
      });
    },
    { trust },
  );
}

async function seeThrough(
  errand: Delegation,
  receipt: Receipt,
  options: { detach?: boolean; timeoutMs?: number; interrupted: AbortSignal; progress: Progress },
): Promise<void> {
  const { detach, interrupted } = options;
  const ids = [receipt.batch_id];
  const batch = `batch ${shortId(receipt.batch_id)} (${plural(receipt.task_ids.length, 'task')})`;
  if (receipt.joined) note(`This key was used before, so nothing new was started: joining ${batch}.`);
  else if (!detach) note(`Started ${batch}.`);

  let outcome = detach ? await errand.show(ids) : await follow(errand, ids, options);
  // Tasks that an earlier command started are not this one's to stop.
  if (interrupted.aborted && !receipt.joined) outcome = await stopAndWait(errand, ids);

  if (interrupted.aborted) process.exitCode = EXIT.interrupted;
  else process.exitCode = detach ? EXIT.ok : exitCodeOf(outcome);
  await printOutcomes(errand, outcome);
}
