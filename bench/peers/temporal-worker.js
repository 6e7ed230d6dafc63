// A worker with Temporal's default options, whose one activity answers at once. It prints a line when it is ready.
import { createRequire } from 'node:module';
import { join } from 'node:path';

const [sdk, address, taskQueue] = process.argv.slice(2);
const { DefaultLogger, NativeConnection, Runtime, Worker } = createRequire(join(sdk, 'package.json'))(
  '@temporalio/worker',
);

Runtime.install({ logger: new DefaultLogger('ERROR') });
const worker = await Worker.create({
  connection: await NativeConnection.connect({ address }),
  taskQueue,
  workflowsPath: new URL('temporal-workflow.js', import.meta.url).pathname,
  bundlerOptions: {
    webpackConfigHook(config) {
      config.resolve.modules.push(join(sdk, 'node_modules'));
      return config;
    },
  },
  activities: { answer: async () => 'Done.' },
});
console.log('ready');
await worker.run();
