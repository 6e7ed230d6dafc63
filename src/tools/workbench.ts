import type { DriverContext } from '../core/driver.ts';
import type { Redactor } from '../core/secrets.ts';
import { PathGuard } from './files/guard.ts';
import { BoundedOutput } from './output/bounded.ts';
import { redactorFor } from './output/redaction.ts';
import { SpillFiles } from './output/spill.ts';

const LARGEST_PAGE = 30_000;
const SMALLEST_PAGE = 2000;

/** What the tools of one task share. Making one does no I/O. */
export class Workbench {
  readonly context: DriverContext;
  readonly paths: PathGuard;
  readonly redactor: Redactor;
  /** The most characters of output in one result. */
  readonly pageSize: number;
  readonly #spills: SpillFiles;

  constructor(context: DriverContext) {
    this.context = context;
    this.paths = new PathGuard(context);
    this.redactor = redactorFor(context);
    // A token is about four characters, so a page takes at most a quarter of a small model's context.
    this.pageSize = Math.max(SMALLEST_PAGE, Math.min(LARGEST_PAGE, context.agent.context_window ?? LARGEST_PAGE));
    this.#spills = new SpillFiles(() => context.scratch());
  }

  newOutput(): BoundedOutput {
    return new BoundedOutput(this.pageSize, this.#spills);
  }
}
