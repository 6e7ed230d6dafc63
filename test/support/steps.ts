/** Runs `errand delegate` on a batch, with `--json`. */
export const batch = (world, request, ...flags) =>
  world.errand(['delegate', '--tasks', '-', '--json', ...flags], { input: JSON.stringify(request) });

export const reasons = (outcome) => outcome.results.map((result) => result.exit_reason);

/** The step of a scripted model that writes a file. */
export const write = (path, content) => ({ tool: 'write_file', args: { path, content } });
