import { REFUSED_GIT_WRITE } from '../../core/refused-git.ts';
import { oneLine } from '../../core/text.ts';
import { deny } from '../output/screen.ts';
import { Refusal } from '../refusal.ts';
import type { Workbench } from '../workbench.ts';

/** The sandbox tells only the command. This is its error, as shells, Node, Python and Rust print it. */
const ERROR = process.platform === 'darwin' ? 'operation not permitted' : 'read-only file system';
const REFUSED = new RegExp(String.raw`^.{0,300}(: |\] )${ERROR}($|[,:] | \(os error).*`, 'im');

/** If a command's output shows that the sandbox refused a write, records that and gives the words for the model. */
export async function refusedWrite(output: string, bench: Workbench): Promise<string | undefined> {
  const { processes, spec } = bench.context;
  const [line] = REFUSED.exec(output) ?? REFUSED_GIT_WRITE.exec(output) ?? [];
  if (!line || !(await processes.canConfine())) return undefined;
  const setting = spec.settings.access === 'read' ? 'access: write, or full outside its folder' : 'access: full';
  return deny(new Refusal(`The sandbox refused a command's write (${oneLine(line, 200)})`, setting), bench);
}
