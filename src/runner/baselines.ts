import type { Baseline } from '../core/checks/evidence.ts';

export interface BaselineResult {
  /** Undefined if it could not be learned whether the check passed. */
  baseline?: Baseline;
  warnings: string[];
}

/** One task's share in a run of its check on the files from before the task. */
export interface BaselineShare {
  /** Never rejects. */
  result: Promise<BaselineResult>;
  /** Ends the run if no other task needs it. Resolves once the run no longer needs this task's folder. */
  leave(): Promise<void>;
}

/** Performs a run. It calls `onCopied` once it has finished reading the folder of the task that started it. */
type Perform = (signal: AbortSignal, onCopied: () => void) => Promise<BaselineResult>;

interface Run {
  result: Promise<BaselineResult>;
  copied: Promise<unknown>;
  aborter: AbortController;
  tasks: number;
  hasEnded: boolean;
}

/** Lets a runner's tasks that start from the same files share one run of their check. */
export class BaselineRuns {
  readonly #runs = new Map<string, Run>();

  /** `key` stands for everything that the result depends on. */
  join(key: string, perform: Perform): BaselineShare {
    const run = this.#runs.get(key) ?? this.#start(key, perform);
    run.tasks++;
    const leave = async () => {
      if (--run.tasks > 0 || run.hasEnded) return void (await run.copied);
      this.#runs.delete(key);
      run.aborter.abort();
      await run.result;
    };
    return { result: run.result, leave };
  }

  /** The key cannot hold what is installed on the machine, so a result is kept only while the runner has tasks. */
  clear(): void {
    this.#runs.clear();
  }

  #start(key: string, perform: Perform): Run {
    const aborter = new AbortController();
    let onCopied = () => {};
    const copied = new Promise<void>((resolve) => (onCopied = resolve));
    const result = perform(aborter.signal, onCopied).finally(() => {
      run.hasEnded = true;
    });
    const run: Run = { result, copied: Promise.race([copied, result]), aborter, tasks: 0, hasEnded: false };
    this.#runs.set(key, run);
    return run;
  }
}
