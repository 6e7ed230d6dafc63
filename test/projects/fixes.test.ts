import { join, relative } from 'node:path';
import { describe, expect } from 'vitest';
import { REAL_AGENTS } from '../support/agents/real.ts';
import { FOLDER, PROJECTS } from './projects.ts';
import { activate, BUILTIN, test } from './support.ts';

/** A shell command that replaces the seeded bug. */
function fix(file, seeded, replacement) {
  const edit = `fs.writeFileSync(f, fs.readFileSync(f, "utf8").replace(...JSON.parse(atob("${btoa(JSON.stringify([seeded, replacement]))}"))))`;
  return `node -e 'const f = "${file}"; ${edit}'`;
}

describe.concurrent.each(Object.entries(PROJECTS))('%s', (name, { verify, bug, cwd = '.', everyAgent, ...project }) => {
  const subjects = [BUILTIN, ...(everyAgent ? [REAL_AGENTS.claude, REAL_AGENTS.codex] : [])];

  test.for(subjects)(
    '$name: a wrong fix fails, and a right one completes and merges',
    // A project's tests share its one installed checkout.
    { concurrent: false },
    async (subject, { world, hire }) => {
      const top = join(FOLDER, name);
      const file = join(top, bug.file);
      world.git(['reset', '-q', '--hard', 'installed'], top);
      const right = world.read(file);
      expect(right).toContain(bug.right);
      world.write(file, right.replace(bug.right, bug.seeded));
      world.git(['commit', '-qam', 'Seed a bug'], top);
      if (project.activate) activate(world, join(top, project.activate));

      const edit = (replacement) => [{ shell: fix(relative(cwd, bug.file), bug.seeded, replacement) }, 'Done.'];
      await hire(subject, { 'Fix it wrongly': edit(bug.wrong), 'Fix it rightly': edit(bug.right) });
      const errand = async (...args) =>
        (await world.errand([...args, '--json'], { cwd: join(top, cwd) })).json.results[0];
      const check = subject === BUILTIN ? verify : (project.shortVerify ?? verify);
      const flags = ['--worktree', '--verify', check, '--agent', subject.name, '--verify-rounds', '0'];

      const wrong = await errand('delegate', 'Fix it wrongly', ...flags);
      await errand('discard', wrong.task_id);
      expect(wrong, wrong.error).toMatchObject({
        exit_reason: 'verify_failed',
        files_modified: [relative(cwd, bug.file)],
      });

      const fixed = await errand('delegate', 'Fix it rightly', ...flags);
      const merge = await errand('merge', fixed.task_id);
      expect(fixed, fixed.error).toMatchObject({ status: 'completed', warnings: [], denied: [] });
      expect(merge).toMatchObject({ state: 'merged', files: [bug.file], branch: 'main' });
      expect([world.read(file), world.exists(fixed.worktree.path)]).toEqual([right, false]);
    },
  );
});
