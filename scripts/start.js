// `npm start -- ARGS` is `errand ARGS`. errand runs in this very process, so signals and the exit code are its own.
import './ready.js';

process.chdir(process.env.INIT_CWD ?? '.');
if (process.argv.length === 2) process.argv.push('demo');
await import('../dist/cli.js');
