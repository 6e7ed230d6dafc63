import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Command } from 'commander';
import { cloudOf } from '../../src/config/models.ts';
import { cloudVariables } from '../../src/core/clouds.ts';
import { oneLine } from '../../src/core/text.ts';
import { PROVIDERS, splitModel } from '../../src/drivers/builtin/providers.ts';
import { JOBS } from './jobs/index.ts';
import { CACHE, LOCAL_MODELS } from './local/install.ts';
import { serveLocalModel } from './local/server.ts';
import { rehearse } from './rehearse.ts';
import { runJob } from './run-job.ts';

const NAMES = JOBS.map(({ name }) => name);

const program = new Command('npm run test:model --');
program
  .description("Gives small jobs to errand's builtin agent on a real model, and checks the work.")
  .addArgument(program.createArgument('[jobs...]', 'only these jobs').choices(NAMES))
  .addOption(program.createOption('--local <name>', 'which local model').choices(LOCAL_MODELS).conflicts('model'))
  .option('--model <name>', 'as for errand (default: a small local model, served by llama.cpp)')
  .option('--base-url <url>', "that model's server")
  .option('--api-key-env <variable>', 'the variable that holds its key')
  .option('--rehearse', 'check the jobs themselves, with a scripted model')
  .action(main);
await program.parseAsync().catch((error) => program.error(error.message, { exitCode: 2 }));

async function main(names, options) {
  const jobs = JOBS.filter(({ name }) => names.length === 0 || names.includes(name));
  if (options.rehearse) {
    process.exitCode = (await rehearse(jobs)) ? 0 : 1;
    return;
  }
  if (!options.model && (options.baseUrl || options.apiKeyEnv)) throw new Error('Name the model too, with --model.');
  const model = options.model ? namedModel(options) : await serveLocalModel(options.local);
  try {
    await measure(jobs, model);
  } finally {
    model.close?.();
  }
}

/** Of the user's environment, the jobs get only what this model needs. */
function namedModel({ model, baseUrl, apiKeyEnv }) {
  const cloud = cloudOf({ model, base_url: baseUrl });
  const keys = apiKeyEnv ? [apiKeyEnv] : PROVIDERS[splitModel(model).provider].keyVariables;
  const variables = [...keys, ...cloudVariables(cloud ? [cloud] : [])].filter((name) => process.env[name]);
  return {
    settings: { model, base_url: baseUrl, api_key_env: apiKeyEnv },
    env: Object.fromEntries(variables.map((name) => [name, process.env[name]])),
  };
}

async function measure(jobs, model) {
  const transcripts = join(CACHE, 'transcripts', model.settings.model.replace(/[^\w.-]/g, '_'));
  mkdirSync(transcripts, { recursive: true });
  const results = [];
  for (const job of jobs) {
    const result = await runJob(job, model);
    writeFileSync(join(transcripts, `${job.name}.txt`), result.transcript);
    console.log(lineFor(job, result));
    results.push(result);
  }
  const passed = results.filter(({ problem }) => !problem).length;
  const falseSuccesses = results.filter(({ falseSuccess }) => falseSuccess).length;
  console.log(`\n${model.settings.model}: ${passed} of ${jobs.length} passed. False successes: ${falseSuccesses}.`);
  console.log(`Transcripts: ${transcripts}`);
}

function lineFor({ name }, { outcome, problem, falseSuccess }) {
  const verdict = falseSuccess ? 'FALSE SUCCESS' : problem ? 'fail' : 'pass';
  const seconds = `${Math.round(outcome.duration_seconds)} s`;
  return `${name.padEnd(12)}${verdict.padEnd(15)}${seconds.padStart(7)}  ${oneLine(problem ?? '', 140)}`.trimEnd();
}
