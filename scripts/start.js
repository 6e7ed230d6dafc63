// `npm start -- ARGS` is `errand ARGS`. errand runs in this process, so it gets the signals and sets the exit code.
import './ready.js';

process.chdir(process.env.INIT_CWD ?? '.');
if (process.argv.length === 2) process.argv.push('demo');
await import('../dist/cli.js');
