import { execFileSync } from 'node:child_process';
import { createWriteStream, existsSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { ROOT } from '../../support/world.ts';
import { convertSmolLm } from './convert.ts';

export const CACHE = join(ROOT, '.cache/model');

const LLAMA_CPP = 'llama.cpp=9222';
const HUB = process.env.HF_ENDPOINT ?? 'https://huggingface.co';

/** In order of preference. `make` leaves the model at the path that it is given. */
const MODELS = [
  { name: 'Qwen3-0.6B', make: fetchQwen },
  smolLm('SmolLM2-1.7B-Instruct'),
  smolLm('SmolLM2-135M-Instruct'),
].map((model) => ({ ...model, path: join(CACHE, `${model.name}-Q8_0.gguf`) }));

export const LOCAL_MODELS = MODELS.map(({ name }) => name);

/** From PATH, or else from conda-forge. */
export function llamaServer() {
  const name = 'llama-server';
  const prefix = join(CACHE, 'llama.cpp');
  const installed = join(prefix, 'bin', name);
  const found = onPath(name) ?? (existsSync(installed) && installed);
  if (found) return found;
  if (!onPath('micromamba')) {
    throw new Error(
      `${name} is not on PATH. Install llama.cpp (\`brew install llama.cpp\`, or \`conda install -c conda-forge ` +
        'llama.cpp`), or put micromamba on PATH and this suite installs it. Or name another model with --model.',
    );
  }
  console.error(`Installing ${LLAMA_CPP} into .cache/model`);
  run('micromamba', 'create', '-y', '-q', '-p', prefix, '--override-channels', '-c', 'conda-forge', LLAMA_CPP);
  return installed;
}

/** The `wanted` model, or else the first that is in the cache or that Hugging Face will give. */
export async function localModel(wanted) {
  mkdirSync(CACHE, { recursive: true });
  for (const model of MODELS.filter(({ name }) => !wanted || name === wanted)) {
    if (existsSync(model.path)) return model;
    const partial = `${model.path}.partial`;
    try {
      await model.make(partial);
      renameSync(partial, model.path);
      return model;
    } catch (error) {
      rmSync(partial, { force: true });
      console.error(`${model.name} cannot be had: ${error.message}`);
    }
  }
  throw new Error('No local model can be had. Name another with --model.');
}

async function fetchQwen(path) {
  const { body } = await fetchFile('Qwen/Qwen3-0.6B-GGUF', 'Qwen3-0.6B-Q8_0.gguf');
  await pipeline(body, createWriteStream(path));
}

function smolLm(name) {
  const make = (path) => convertSmolLm((file) => fetchFile(`HuggingFaceTB/${name}`, file), path);
  return { name, make, template: join(ROOT, 'test/model/local/smollm.jinja') };
}

async function fetchFile(repository, file) {
  console.error(`Fetching ${file} of ${repository}`);
  const response = await fetch(`${HUB}/${repository}/resolve/main/${file}`);
  if (!response.ok) throw new Error(`Hugging Face answered HTTP ${response.status}.`);
  return response;
}

function onPath(name) {
  return process.env.PATH.split(delimiter)
    .map((folder) => join(folder, name))
    .find(existsSync);
}

/** Its output is shown only if it fails. */
function run(program, ...args) {
  execFileSync(program, args, { stdio: 'pipe' });
}
