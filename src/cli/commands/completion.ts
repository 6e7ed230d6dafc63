import { Argument, type Command } from 'commander';
import { SCRIPTS, SHELLS, type Shell } from '../completion/scripts.ts';
import { printJson, wantsJson } from '../output.ts';

/** The first argument with which the scripts call errand at each Tab. It is no command, so no help lists it. */
export const COMPLETE = '__complete';

const SETUP = `
Add one line to your shell's startup file:
  ~/.bashrc                   eval "$(errand completion bash)"
  ~/.zshrc                    eval "$(errand completion zsh)"
  ~/.config/fish/config.fish  errand completion fish | source`;

export function addCompletionCommand(program: Command): void {
  program
    .command('completion')
    .summary('Print the script that makes Tab complete errand in a shell')
    .description(`Print the script that makes Tab complete commands, flags, ids and addresses.\n${SETUP}`)
    .addArgument(new Argument('<shell>', 'the shell').choices(SHELLS))
    .action((shell: Shell) => {
      if (wantsJson) printJson({ shell, script: SCRIPTS[shell] });
      else process.stdout.write(SCRIPTS[shell]);
    });
}

export async function printCompletions(program: Command, args: string[]): Promise<void> {
  const { replyTo } = await import('../completion/reply.ts');
  process.stdout.write(await replyTo(program, args, { env: process.env, cwd: '.' }));
}
