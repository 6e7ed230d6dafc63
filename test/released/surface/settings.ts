// Reads the keys of settings and task files from errand's refusals: it answers an unknown key with the known ones.
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { add, type Surface } from './compare.ts';

/** So unlike any real key that errand lists them all, and does not suggest the nearest. */
const UNKNOWN_KEY = 'qqqqqqqqqqqqqqqq';
const ALIASES = ['max_concurrent_children', 'max_spawn_depth'];
/** No setting but free text accepts this. */
const BAD_VALUE = '{ not\nvalid';

/** Each place that has keys: its file, and the path to it there. `*` stands for a name that the user chooses. */
const PLACES = [
  ['config.yaml'],
  ['config.yaml', 'agents', '*'],
  ['config.yaml', 'agents', '*', 'mcp_servers', '*'],
  ['config.yaml', 'cluster'],
  ['config.yaml', 'cluster', 'tls'],
  ['config.yaml', 'prices', '*'],
  ['config.yaml', 'retention'],
  ['errand.yaml'],
  ['errand.yaml', 'agents', '*'],
  ['tasks.yaml'],
  ['tasks.yaml', 'tasks', '[]'],
];

export async function readSettings(errand, world, packageFolder: string): Promise<Surface> {
  const surface: Surface = {};
  const documented = readFileSync(join(packageFolder, 'docs/settings.md'), 'utf8').match(/(?<=`)[a-z_]+(?=`)/g);

  async function refusalOf([file, ...path]: string[], keys: string[]): Promise<string> {
    let content: unknown = Object.fromEntries(keys.map((key) => [key, null]));
    for (const step of path.toReversed()) content = step === '[]' ? [content] : { [step.replace('*', 'a')]: content };
    if (file === 'tasks.yaml') content = { tasks: [{ goal: 'Nothing' }], ...content };
    const written = world.write(file === 'config.yaml' ? join(world.errandHome, file) : file, JSON.stringify(content));
    const { json } = await errand(['delegate', ...(file === 'tasks.yaml' ? ['--tasks', file] : ['Nothing']), '--json']);
    rmSync(written);
    return json.error?.message ?? '';
  }

  for (const place of PLACES) {
    const refusal = await refusalOf(place, [UNKNOWN_KEY]);
    const listed = refusal.split('Choose from:')[1]?.match(/\w+/g) ?? [];
    // A long list is cut short. Keys are read in order, so a key is known if the refusal is about the one after it.
    const unlisted = new Set([...ALIASES, ...(refusal.endsWith('…') ? documented : [])]);
    for (const key of unlisted) {
      if (!listed.includes(key) && (await refusalOf(place, [key, UNKNOWN_KEY])).includes(UNKNOWN_KEY)) listed.push(key);
    }
    const [file, ...path] = place;
    for (const key of listed) add(surface, `${file} ${[...path, key].join('.').replace('.[]', '[]')}`);
  }

  const settings = Object.keys(surface).flatMap((subject) => /^config\.yaml (\w+)$/.exec(subject)?.[1] ?? []);
  for (const variable of settings.map((key) => `ERRAND_${key.toUpperCase()}`)) {
    // The unknown agent keeps a task from starting when the variable is ignored.
    const args = ['delegate', 'Nothing', '--agent', UNKNOWN_KEY, '--json'];
    const { json } = await errand(args, { env: { [variable]: BAD_VALUE } });
    if (json.error.message.includes(variable)) add(surface, `environment ${variable}`);
  }
  return surface;
}
