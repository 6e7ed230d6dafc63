import type { Command } from 'commander';
import { Place } from '../../config/reading/place.ts';
import { bytes } from '../../config/reading/values.ts';
import { plural } from '../../core/text.ts';
import { withErrand } from '../connect.ts';
import { print } from '../output.ts';
import { toMilliseconds } from '../work/flags.ts';

export function addGc(program: Command): void {
  program
    .command('gc')
    .description('Prune old records; never live or unfetched ones')
    .option('--max-age <duration>', 'remove what is older than this', toMilliseconds('--max-age'))
    .option('--max-size <size>', 'remove the oldest until the store is this small, such as 500MB', toBytes)
    .action(async (flags: { maxAge?: number; maxSize?: number }) => {
      const pruned = await withErrand((_, entrance) =>
        entrance.gc({ maxAgeMs: flags.maxAge, maxBytes: flags.maxSize }),
      );
      await print(pruned, ({ tasks_removed, bytes: size }) => [
        `Removed ${plural(tasks_removed, 'task')}. The store now takes ${(size / 1024 ** 2).toFixed(1)} MB.`,
      ]);
    });
}

function toBytes(value: string): number {
  return bytes(value, new Place({ code: 'invalid_input' }, ['--max-size']));
}
