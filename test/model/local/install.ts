import { execFileSync } from 'node:child_process';
import { createWriteStream, existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { ROOT } from '../../support/world.ts';

export const CACHE = join(ROOT, '.cache/model');

const HUB = process.env.HF_ENDPOINT ?? 'https://huggingface.co';
const SERVER_PACKAGES = ['llama.cpp=9222'];
/** conda-forge's llama.cpp 9222 leaves out `convert_hf_to_gguf.py`, so the converter comes from an older build. */
const CONVERTER_PACKAGES = [
  'llama.cpp=8646',
  'python=3.12',
  'pip',
  'pytorch-cpu=2.10',
  'transformers=5.17',
  'sentencepiece',
];
/**
 * The converter's own library, which llama.cpp publishes on PyPI. conda-forge's build of it is older than the
 * converter.
 */
const GGUF_LIBRARY = 'gguf==0.19.0';
const FILES_TO_CONVERT = ['config.json', 'tokenizer.json', 'tokenizer_config.json', 'model.safetensors'];

/** In order of preference. `make` leaves the model at the path that it is given. */
const MODELS = [
  { name: 'Qwen3-0.6B', make: (path) => download('Qwen/Qwen3-0.6B-GGUF', 'Qwen3-0.6B-Q8_0.gguf', path) },
  smolLm('SmolLM2-1.7B-Instruct'),
  smolLm('SmolLM2-135M-Instruct'),
].map((model) => ({ ...model, path: join(CACHE, `${model.name}-Q8_0.gguf`) }));

export const LOCAL_MODELS = MODELS.map(({ name }) => name);

/** The path of llama.cpp's server: from PATH, or else installed from conda-forge. */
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
  installFromCondaForge(prefix, SERVER_PACKAGES);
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
      console.error(`${model.name} is not available: ${error.message}`);
    }
  }
  throw new Error('No local model is available. Name another with --model.');
}

function smolLm(name) {
  const make = (path) => downloadAndConvert(`HuggingFaceTB/${name}`, path);
  return { name, make, template: join(ROOT, 'test/model/local/smollm.jinja') };
}

/** Downloads a model's original weights, and turns them into a GGUF file with llama.cpp's converter. */
async function downloadAndConvert(repository, path) {
  if (!onPath('micromamba')) throw new Error("It needs llama.cpp's converter, which is installed with micromamba.");
  const weights = join(CACHE, 'weights');
  mkdirSync(weights, { recursive: true });
  try {
    for (const file of FILES_TO_CONVERT) await download(repository, file, join(weights, file));
    const { python, script } = installConverter();
    console.error(`Converting ${repository}`);
    run(python, script, weights, '--outtype', 'q8_0', '--outfile', path);
  } finally {
    rmSync(weights, { recursive: true, force: true });
  }
}

function installConverter() {
  const prefix = join(CACHE, 'converter');
  const python = join(prefix, 'bin/python');
  const stamp = join(prefix, 'installed');
  if (!existsSync(stamp)) {
    rmSync(prefix, { recursive: true, force: true });
    installFromCondaForge(prefix, CONVERTER_PACKAGES);
    run(python, '-m', 'pip', 'install', GGUF_LIBRARY);
    writeFileSync(stamp, '');
  }
  return { python, script: join(prefix, 'bin/convert_hf_to_gguf.py') };
}

function installFromCondaForge(prefix, packages) {
  console.error(`Installing ${packages.join(' ')} into .cache/model`);
  run('micromamba', 'create', '-y', '-q', '-p', prefix, '--override-channels', '-c', 'conda-forge', ...packages);
}

async function download(repository, file, path) {
  console.error(`Fetching ${file} of ${repository}`);
  const response = await fetch(`${HUB}/${repository}/resolve/main/${file}`);
  if (!response.ok) throw new Error(`Hugging Face answered HTTP ${response.status}.`);
  await pipeline(response.body, createWriteStream(path));
}

function onPath(name) {
  return process.env.PATH.split(delimiter)
    .map((folder) => join(folder, name))
    .find(existsSync);
}

/** The program's output is shown only if the program fails. */
function run(program, ...args) {
  execFileSync(program, args, { stdio: 'pipe', maxBuffer: Number.POSITIVE_INFINITY });
}
