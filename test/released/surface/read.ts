// Reads the whole surface of a built errand from outside, as its users see it. Nothing here imports what it describes.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { serve } from '../../http/serve.ts';
import { startModel } from '../../support/model.ts';
import { buildWorld } from '../../support/world.ts';
import { readCommands } from './commands.ts';
import { add, RECORD, type Surface, type Surfaces } from './compare.ts';
import { typesSurface } from './library.ts';
import { outputScript, readOutput } from './output.ts';
import { addSample, openApiSurface, toolsSurface } from './schemas.ts';
import { readSettings } from './settings.ts';

export async function readSurfaces(packageFolder: string): Promise<Surfaces> {
  const cli = join(packageFolder, 'dist/cli.js');
  const script = outputScript();
  const model = await startModel(script);
  // With the sandbox off, an outcome's warnings do not depend on whether this machine has one.
  const env = { ERRAND_MODEL: 'scripted', ERRAND_BASE_URL: `${model.url}/v1`, ERRAND_SANDBOX: 'off' };

  async function inNewWorld(read) {
    const world = buildWorld({ env });
    const start = (args, options = {}) => world.start(args, { ...options, cli });
    const errand = Object.assign((args, options) => start(args, options).done, { start });
    try {
      return await read(errand, world);
    } finally {
      await world.destroy();
    }
  }

  try {
    const library = await inNewWorld((_, world) => readLibrary(world, packageFolder));
    const [commands, output, settings, mcp, { http, uiOutput }] = await Promise.all([
      inNewWorld(readCommands),
      inNewWorld((errand, world) => readOutput(errand, world, script)),
      inNewWorld((errand, world) => readSettings(errand, world, packageFolder)),
      inNewWorld((_, world) => readMcp(world, cli)),
      inNewWorld((_, world) => readHttp(world, cli)),
    ]);
    return { commands, output: { ...output, ...uiOutput }, settings, mcp, http, library };
  } finally {
    await model.close();
  }
}

function readLibrary(world, packageFolder: string): Surface {
  const surface = typesSurface(join(packageFolder, 'dist/index.d.ts'), join(RECORD, 'program.ts'));
  const url = pathToFileURL(join(packageFolder, 'dist/index.js'));
  const script = `import('${url}').then((library) => console.log(Object.keys(library).join(' ')))`;
  const names = execFileSync(process.execPath, ['-e', script], { cwd: world.cwd, env: world.env, encoding: 'utf8' });
  for (const name of names.trim().split(' ')) add(surface, name, 'exported at run time');
  return surface;
}

async function readMcp(world, cli: string): Promise<Surface> {
  const client = new Client({ name: 'a-host', version: '1.0.0' });
  const { cwd, env } = world;
  await client.connect(new StdioClientTransport({ command: process.execPath, args: [cli, 'mcp'], cwd, env }));
  try {
    const surface = toolsSurface((await client.listTools()).tools);
    const call = async (name, input) => JSON.parse((await client.callTool({ name, arguments: input })).content[0].text);

    const started = await call('delegate_task', { goal: 'Write', verify: 'true', background: true });
    addSample(surface, 'delegate_task reply.next', started.next);
    let reply = started;
    while (reply.next?.tool === 'wait_task') reply = await call('wait_task', reply.next.arguments);
    addSample(surface, 'wait_task reply', reply);
    addSample(surface, 'read_task reply', await call('read_task', { id: reply.results[0].task_id }));
    addSample(surface, 'read_task reply', await call('read_task', { id: 'ffffffff' }));
    return surface;
  } finally {
    await client.close();
  }
}

async function readHttp(world, cli: string) {
  const server = await serve(world, { cli });
  const http = openApiSurface((await server.get('/openapi.json')).body);
  const uiOutput: Surface = {};
  addSample(uiOutput, 'errand ui --json', (await server.close()).json);
  return { http, uiOutput };
}
