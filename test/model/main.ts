import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Command, InvalidArgumentError } from 'commander';
import { cloudOf } from '../../src/config/models.ts';
import { cloudVariables } from '../../src/core/clouds.ts';
import { oneLine } from '../../src/core/text.ts';
import { PROVIDERS, splitModel } from '../../src/drivers/builtin/providers.ts';
import { newFolder } from '../support/world.ts';
import { JOBS, SET_ASIDE } from './jobs/index.ts';
import { CACHE } from './local/install.ts';
import { serveLocalModel } from './local/server.ts';
import { rehearse } from './rehearse.ts';
import { firstTryOf, HELP, runJob, usualHelp } from './run-job.ts';

const ALL_JOBS = [...JOBS, ...SET_ASIDE];
const NAMES = ALL_JOBS.map(({ name }) => name);

const program = new Command('npm run test:model --');
program
  .description("Gives small jobs to errand's builtin agent on a real model, and checks the work.")
  .addArgument(program.createArgument('[jobs...]', 'only these jobs').choices(NAMES))
  .option('--set-aside', 'the five jobs that nothing is tuned on, in place of the ten')
  .option('--compare', 'run each job that has a check also without it, and with tries')
  .option('--rounds <count>', 'how often to run each job', readCount, 1)
  .option('--model <name>', 'as for errand (default: SmolLM3-3B, served by llama.cpp)')
  .option('--base-url <url>', "that model's server")
  .option('--api-key-env <variable>', 'the variable that holds its key')
  .option('--rehearse', 'check the jobs themselves, with a scripted model')
  .action(main);
await program.parseAsync().catch((error) => program.error(error.message, { exitCode: 2 }));

async function main(names, options) {
  const group = options.setAside ? SET_ASIDE : JOBS;
  const jobs = names.length > 0 ? ALL_JOBS.filter(({ name }) => names.includes(name)) : group;
  if (options.rehearse) {
    process.exitCode = (await rehearse(jobs)) ? 0 : 1;
    return;
  }
  if (!options.model && (options.baseUrl || options.apiKeyEnv)) throw new Error('Name the model too, with --model.');
  const model = options.model ? namedModel(options) : await serveLocalModel();
  try {
    await measure(jobs, model, options);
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

function readCount(text) {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('It must be a whole number, 1 or more.');
  return Number(text);
}

async function measure(jobs, model, { rounds, compare }) {
  const transcripts = join(CACHE, 'transcripts', model.settings.model.replace(/[^\w.-]/g, '_'));
  mkdirSync(transcripts, { recursive: true });
  // The folder's name is in the system prompt, so with one folder the server can use its cached prompts.
  const root = newFolder();
  const runs = [];
  for (const { job, help, round } of planOf(jobs, { rounds, compare })) {
    const { transcript, ...result } = await runJob(job, model, { help, root });
    writeFileSync(join(transcripts, `${job.name}-${help}-${round}.txt`), transcript);
    const run = { job, help, ...result };
    for (const each of help === 'tries' ? [{ ...firstTryOf(run), help: 'verify' }, run] : [run]) {
      runs.push(each);
      console.log(lineFor(each));
    }
  }
  console.log(`\n${model.settings.model}: ${summaryOf(runs.filter(({ job, help }) => help === usualHelp(job)))}`);
  for (const help of compare ? Object.keys(HELP) : []) {
    console.log(
      `Jobs that have a check, ${help}: ${summaryOf(runs.filter((run) => run.job.verify && run.help === help))}`,
    );
  }
  console.log(`Transcripts: ${transcripts}`);
}

/** A comparison needs no run with `verify` alone, since the first of the tries is one. */
function* planOf(jobs, { rounds, compare }) {
  for (let round = 1; round <= rounds; round++) {
    for (const job of jobs) {
      for (const help of compare && job.verify ? ['unchecked', 'tries'] : [usualHelp(job)]) yield { job, help, round };
    }
  }
}

function summaryOf(runs) {
  const count = (verdict) => runs.filter((run) => run.verdict === verdict).length;
  return `${count('pass')} of ${runs.length} passed. False successes: ${count('FALSE SUCCESS')}, and ${count('warned')} more with a warning.`;
}

function lineFor({ job, help, outcome, problem, verdict }) {
  const seconds = outcome.duration_seconds ? `${Math.round(outcome.duration_seconds)} s` : '';
  const columns = [job.name.padEnd(12), help.padEnd(11), verdict.padEnd(15), seconds.padStart(7)];
  return `${columns.join('')}  ${oneLine(problem ?? '', 140)}`.trimEnd();
}
