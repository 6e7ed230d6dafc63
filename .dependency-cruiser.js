// What each folder of src/ may import besides itself and core: the picture in docs/architecture.md.
const MAY_IMPORT = {
  core: [],
  store: ['processes/folders'],
  processes: [],
  config: ['processes/folders'],
  workspace: ['config/home', 'processes'],
  tools: ['config', 'processes', 'workspace'],
  // Of the store, only the way to open SQLite: some agents keep their conversations in it.
  drivers: ['config', 'processes', 'store/sqlite', 'tools', 'workspace'],
  // Of the tools, only the rules for reading a file: they also hold for the images that an agent attaches.
  planner: ['config', 'processes', 'tools/denial', 'tools/files', 'workspace'],
  recovery: ['processes', 'store', 'workspace'],
  runner: ['config', 'processes', 'recovery', 'store', 'workspace'],
  broker: ['config/test-command', 'config/projects', 'processes', 'recovery', 'store', 'workspace'],
  compose: ['broker', 'config', 'drivers', 'planner', 'processes', 'recovery', 'runner', 'store', 'tools', 'workspace'],
  library: ['compose', 'config', 'tools'],
  mcp: ['compose', 'config', 'drivers/codex/thread-record', 'processes', 'tools'],
  http: ['compose', 'config', 'mcp', 'workspace'],
  cluster: ['compose', 'config', 'drivers/remote', 'processes', 'workspace'],
  demo: ['compose', 'config', 'processes'],
  cli: ['cluster', 'compose', 'config', 'demo', 'http', 'mcp', 'processes'],
};

// The page runs in a browser. Of src/ it may import core and the list of MCP hosts, so that list must follow the
// page's rules too.
const HOST_LIST = '^src/mcp/hosts\\.ts$';
const PAGE = ['^web/', HOST_LIST];

// The page may also import the types of the API's responses, but not the schemas themselves, which would bundle zod.
const API_SCHEMAS = '^src/http/schemas/';

export default {
  forbidden: [
    { name: 'no-cycles', severity: 'error', from: {}, to: { circular: true } },
    // Temporal's packages are optional peers, which a plain clone lacks.
    { name: 'resolvable', severity: 'error', from: {}, to: { couldNotResolve: true, pathNot: '^@temporalio/' } },
    {
      name: 'core-is-pure',
      severity: 'error',
      from: { path: '^src/core/' },
      to: { dependencyTypes: ['core'], dependencyTypesNot: ['type-only'] },
    },
    {
      name: 'drivers-stand-alone',
      severity: 'error',
      from: { path: '^src/drivers/([^/]+)/' },
      to: { path: '^src/drivers/', pathNot: '^src/drivers/($1|shared)/' },
    },
    {
      name: 'web-imports-only-core',
      severity: 'error',
      from: { path: PAGE },
      to: { path: '^src/', pathNot: ['^src/core/', HOST_LIST, API_SCHEMAS] },
    },
    {
      name: 'web-imports-only-types-of-schemas',
      severity: 'error',
      from: { path: PAGE },
      to: { path: API_SCHEMAS, dependencyTypesNot: ['type-only'] },
    },
    { name: 'web-has-no-node', severity: 'error', from: { path: PAGE }, to: { dependencyTypes: ['core'] } },
    { name: 'src-does-not-import-web', severity: 'error', from: { path: '^src/' }, to: { path: '^web/' } },
    ...Object.entries(MAY_IMPORT).map(([folder, below]) => ({
      name: `${folder}-imports-downwards`,
      severity: 'error',
      from: { path: `^src/${folder}/` },
      to: {
        path: '^src/',
        pathNot: `^src/(${['core', folder, ...below].join('|')})[/.]`,
      },
    })),
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    tsPreCompilationDeps: true,
    enhancedResolveOptions: { exportsFields: ['exports'], conditionNames: ['import', 'require', 'node', 'types'] },
  },
};
