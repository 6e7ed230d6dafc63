import type { DriverContext } from '../core/driver.ts';
import type { Redactor } from '../core/secrets.ts';
import { PathGuard } from './files/guard.ts';
import { BoundedOutput, OverflowFiles } from './output.ts';
import { redactorFor } from './secrets.ts';

const MAX_PAGE_SIZE = 30_000;
const MIN_PAGE_SIZE = 2000;

/** What the tools of one task share. The constructor does no I/O. */
export class ToolResources {
  readonly context: DriverContext;
  readonly paths: PathGuard;
  readonly redactor: Redactor;
  readonly #contextWindow: () => number | undefined;
  readonly #overflowFiles: OverflowFiles;

  constructor(context: DriverContext, contextWindow = () => context.agent.context_window) {
    this.context = context;
    this.paths = new PathGuard(context);
    this.redactor = redactorFor(context);
    this.#contextWindow = contextWindow;
    this.#overflowFiles = new OverflowFiles(() => context.scratch());
  }

  /** The most characters of output in one result. */
  get pageSize(): number {
    // A token is about four characters, so a page takes at most a quarter of a small model's context.
    return Math.max(MIN_PAGE_SIZE, Math.min(MAX_PAGE_SIZE, this.#contextWindow() ?? MAX_PAGE_SIZE));
  }

  newOutput(): BoundedOutput {
    return new BoundedOutput(this.pageSize, this.#overflowFiles);
  }
}
