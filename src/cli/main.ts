#!/usr/bin/env node
import { EXIT } from './exit-codes.ts';
import { printRefusal, tolerateClosedStreams } from './output.ts';
import { runProgram } from './program.ts';

tolerateClosedStreams();
process.on('uncaughtException', (error) => {
  printRefusal(error);
  process.exit(EXIT.failed);
});

runProgram(process.argv.slice(2)).catch((error: unknown) => {
  // A command that has started work sets another code first: this one promises that nothing was started.
  process.exitCode ??= EXIT.refused;
  printRefusal(error);
});
