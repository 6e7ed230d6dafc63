import { ErrandError } from '../core/errors.ts';
import type { Image } from '../core/images.ts';
import type { CallOptions } from '../core/requests.ts';
import type { Agent } from '../core/settings.ts';
import type { TaskSpec } from '../core/task.ts';
import type { PlanningContext } from './context.ts';

type Planned = Pick<TaskSpec, 'agent' | 'fallbacks' | 'warnings' | 'images'>;

/**
 * Adds the pictures of all the `calls`, the batch's first, to those of a resumed task. Refuses an agent that cannot be
 * given pictures, and leaves out such a fallback. Whether a model can see is for its driver to find out.
 */
export async function withImages<Config extends Planned>(
  config: Config,
  { calls, earlier = [] }: { calls: CallOptions[]; earlier?: Image[] },
  planning: PlanningContext,
): Promise<Config> {
  const paths = new Set(calls.toReversed().flatMap(({ images = [] }) => images));
  if (paths.size + earlier.length === 0) return config;
  const problem = whyNoImages(config.agent);
  if (problem) throw new ErrandError('unsupported', `${problem} Choose another agent for a task with images.`);
  const { copyImages } = await import('./image-files.ts');
  const leftOut = config.fallbacks.filter(whyNoImages);
  return {
    ...config,
    images: [...earlier, ...(await copyImages([...paths], planning))],
    fallbacks: config.fallbacks.filter((agent) => !leftOut.includes(agent)),
    warnings: [
      ...config.warnings,
      ...leftOut.map((agent) => `The fallback ${agent.name} cannot take this task over. ${whyNoImages(agent)}`),
    ],
  };
}

function whyNoImages({ name, driver, remote }: Agent): string | undefined {
  if (remote) return `${name} is on another machine, and images are not sent there.`;
  return driver === 'command' ? `${name} is a plain command, which cannot see images.` : undefined;
}
