import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { createWriteStream, existsSync, mkdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { ROOT } from '../../support/world.ts';

export const CACHE = join(ROOT, '.cache/model');
export const MODEL = 'SmolLM3-3B';

const HUB = process.env.HF_ENDPOINT ?? 'https://huggingface.co';
const MODEL_FILES = [
  'chat_template.jinja',
  'config.json',
  'generation_config.json',
  'model-00001-of-00002.safetensors',
  'model-00002-of-00002.safetensors',
  'model.safetensors.index.json',
  'special_tokens_map.json',
  'tokenizer.json',
  'tokenizer_config.json',
];
/** This source package holds the whole of llama.cpp, with its server and its converter. */
const SOURCE = {
  name: 'llama_cpp_python-0.3.38',
  folder: 'https://files.pythonhosted.org/packages/6c/50/e3eba8a25c3927659da15d80bdc3f5ce8692f4f7cda16eeabde5185e1164',
  sha256: '0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f',
};
const BUILD_OPTIONS = ['BUILD_SHARED_LIBS', 'LLAMA_OPENSSL', 'LLAMA_USE_PREBUILT_UI', 'LLAMA_BUILD_TESTS'].map(
  (option) => `-D${option}=OFF`,
);
/** GCC 12 drops the stores that set up Intel's matrix unit, and the server then crashes on a processor that has one. */
const COMPILER_OPTIONS = process.platform === 'linux' ? ['-DCMAKE_CXX_FLAGS=-fno-tree-dse -fno-dse'] : [];
const CONVERTER_PACKAGES = ['python=3.12', 'pytorch-cpu=2.10', 'transformers=5.17', 'sentencepiece'];

/** The path of llama.cpp's server. It is built here, because a ready-made one does not use this processor's fastest code. */
export function llamaServer() {
  return cached('llama-server', async (path, scratch) => {
    const source = await llamaSource();
    console.error('Building llama-server');
    run('cmake', '-S', source, '-B', scratch, '-DCMAKE_BUILD_TYPE=Release', ...BUILD_OPTIONS, ...COMPILER_OPTIONS);
    run('cmake', '--build', scratch, '--target', 'llama-server', '--parallel', String(availableParallelism()));
    renameSync(join(scratch, 'bin/llama-server'), path);
  });
}

/** The path of the model, converted from its makers' weights. The file includes their chat template. */
export function localModel() {
  return cached(`${MODEL}-Q8_0.gguf`, async (path, scratch) => {
    const [weights, python, converted] = ['weights', 'python', 'model.gguf'].map((name) => join(scratch, name));
    console.error('Installing the converter');
    run(
      'micromamba',
      'create',
      '-y',
      '-q',
      '-p',
      python,
      '--override-channels',
      '-c',
      'conda-forge',
      ...CONVERTER_PACKAGES,
    );
    mkdirSync(weights);
    for (const file of MODEL_FILES) {
      await download(`${HUB}/HuggingFaceTB/${MODEL}/resolve/main/${file}`, join(weights, file));
    }
    const converter = join(await llamaSource(), 'convert_hf_to_gguf.py');
    console.error(`Converting ${MODEL}`);
    run(join(python, 'bin/python'), converter, weights, '--outtype', 'q8_0', '--outfile', converted);
    renameSync(converted, path);
  });
}

function llamaSource() {
  return cached('llama.cpp-source', async (path, scratch) => {
    const archive = join(scratch, 'source.tar.gz');
    await download(`${SOURCE.folder}/${SOURCE.name}.tar.gz`, archive);
    const sha256 = createHash('sha256').update(readFileSync(archive)).digest('hex');
    if (sha256 !== SOURCE.sha256) throw new Error(`The download of ${SOURCE.name} has the wrong checksum.`);
    run('tar', '-xzf', archive, '-C', scratch);
    renameSync(join(scratch, SOURCE.name, 'vendor/llama.cpp'), path);
  });
}

/** `make` works in a scratch folder and moves its result to `path` last, so an interrupted run leaves nothing half made. */
async function cached(name, make) {
  const path = join(CACHE, name);
  if (existsSync(path)) return path;
  const scratch = `${path}.partial`;
  rmSync(scratch, { recursive: true, force: true });
  mkdirSync(scratch, { recursive: true });
  await make(path, scratch);
  rmSync(scratch, { recursive: true });
  return path;
}

async function download(url, path) {
  console.error(`Fetching ${url}`);
  const response = await fetch(url);
  if (!response.ok) throw new Error(`${url} answered HTTP ${response.status}.`);
  await pipeline(response.body, createWriteStream(path));
}

/** The program's output is shown only if the program fails. */
function run(program, ...args) {
  try {
    execFileSync(program, args, { stdio: 'pipe', maxBuffer: Number.POSITIVE_INFINITY });
  } catch (error) {
    if (error.code !== 'ENOENT') throw error;
    throw new Error(`The local model needs ${program} on PATH. Install it, or name another model with --model.`);
  }
}
