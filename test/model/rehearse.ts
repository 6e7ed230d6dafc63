import { startModel } from '../support/model.ts';
import { runJob } from './run-job.ts';

/** Gives the same ending as the solution would, with none of the work, so that only the check can tell them apart. */
function idler({ name, status }) {
  if (status === 'blocked') return 'BLOCKED: I cannot.';
  return name === 'schema' ? '{"name": "example", "version": "1.0.0"}' : 'Done.';
}

/** Checks the jobs themselves: each must pass with its scripted solution, and fail with a model that does no work. */
export async function rehearse(jobs) {
  let sound = true;
  for (const job of jobs) {
    const solved = await withScript(job, job.solution);
    const idle = await withScript(job, idler(job));
    const fault = solved.problem ? `fails when solved: ${solved.problem}` : !idle.problem && 'passes with no work';
    console.log(`${job.name.padEnd(12)}${fault || `passes when solved, and else fails: ${idle.problem}`}`);
    sound &&= !fault;
  }
  return sound;
}

async function withScript(job, script) {
  const server = await startModel(script);
  try {
    return await runJob(job, { settings: { model: 'scripted', base_url: server.url } });
  } finally {
    await server.close();
  }
}
