// Presses Tab in real shells. Set ERRAND_TEST_BASH to the path of another bash, such as the 3.2 of macOS.
import { rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ODD_GOAL, ODD_NAME, openShop, short } from '../cli/completion/support.ts';
import { openTerminal } from '../support/terminal.ts';
import { buildWorld, CLI } from '../support/world.ts';

const SHELLS = {
  bash: [['bash', '--norc'], 'eval "$(errand completion bash)"'],
  'zsh, sourced': [['zsh', '-f'], 'eval "$(errand completion zsh)"'],
  'zsh, from fpath': [['zsh', '-f'], 'errand completion zsh >~/_errand; fpath+=~; autoload compinit; compinit -u'],
  fish: [['fish', '--no-config'], 'errand completion fish | source'],
};

test.for(Object.keys(SHELLS))('Tab completes in %s, and odd text stays text', async (name, { onTestFinished }) => {
  const [[shell, ...flags], setUp] = SHELLS[name];
  const world = buildWorld({ programs: ['zsh', 'fish'] });
  onTestFinished(() => world.destroy());
  expect(world.exists(join(world.bin, shell)), `This test needs ${shell}.`).toBe(true);
  if (shell === 'bash' && process.env.ERRAND_TEST_BASH) {
    rmSync(join(world.bin, shell));
    symlinkSync(process.env.ERRAND_TEST_BASH, join(world.bin, shell));
  }
  // Any other command only shows the arguments that the shell made of the line.
  const program = `#!/bin/sh
    case $1 in __complete|completion) exec node '${CLI}' "$@";; esac
    printf '[%s]' "$@"; echo`;
  world.write(join(world.bin, 'errand'), program, 0o755);
  world.write('my docs/all tasks.yaml', '');
  const { add } = await openShop(world);
  const older = await add({ goal: ODD_GOAL });
  const newer = await add({ goal: 'The newer one', reason: 'needs_input' });

  const terminal = openTerminal(world, [shell, ...flags], { columns: 200 });
  const enter = async (keys, expected) => {
    terminal.type(`${keys}\r`);
    await terminal.shows(expected, 30_000);
  };
  await enter(`${setUp}; errand ready`, '[ready]');
  await enter('errand deleg\t--acc\tre\t--tasks=my\ta\t', '[delegate][--access][read][--tasks=my docs/all tasks.yaml]');
  await enter('errand project add m\t', /\[add]\[my docs\/?]/);
  await enter('errand ps < my\ta\t', '[ps]');
  await enter('errand ask Shop/i\t--sandbox=of\t', `[ask][Shop/${ODD_NAME}][--sandbox=off]`);
  await enter('errand run --agent "it\t', `[run][--agent][${ODD_NAME}]`);
  await enter("errand resume --agent 'it\t", `[resume][--agent][${ODD_NAME}]`);
  await enter(`errand run --subagent it\\'s\\ \\"a:\t`, `[run][--subagent][${ODD_NAME}]`);

  terminal.type('errand show \t\t');
  if (shell === 'bash') {
    // Two ids may start alike, and then the first Tab only adds what they share.
    terminal.type('\t');
    await terminal.shows(new RegExp(`(?=.*${short(newer.id)}).*${short(older.id)}`), 30_000);
  } else {
    const screen = await terminal.shows(new RegExp(`${short(newer.id)}.*The newer one[^]*${short(older.id)}`), 30_000);
    expect(screen).toContain('Fix a:b, "it\'s" $(touch ran) 100%F{red} \\n \\u202e end');
  }
  expect(terminal.screen()).not.toMatch(/not found|error|errand:/i);
  expect(world.exists('ran')).toBe(false);
});
