import { join } from 'node:path';
import { ROOT } from '../support/world.ts';

export const FOLDER = join(ROOT, '.cache/projects');
/** The package managers' shared caches. */
const CACHES = join(FOLDER, 'caches');
export const PYTHON_TOOLS = ['uv==0.13.15', 'poetry==2.5.3'];
export const NODE_TOOLS = ['pnpm@10.34.10', 'yarn@1.22.22', '@yarnpkg/cli-dist@4.19.0'];

const tool = (path) => join(FOLDER, 'tools', path);
const [UV, POETRY] = [tool('python/bin/uv'), tool('python/bin/poetry')];
const PNPM = tool('node_modules/pnpm/bin/pnpm.cjs');
const YARN_1 = tool('node_modules/yarn/bin/yarn.js');
const YARN_4 = tool('node_modules/@yarnpkg/cli-dist/bin/yarn.js');
const PYTEST = 'pytest==8.4.2';
const QS_TEST_PACKAGES = `tape@5.9.0 es-value-fixtures@1.7.1 for-each@0.3.5 has-bigints@1.1.0 has-proto@1.2.0
  has-override-mistake@1.0.1 has-property-descriptors@1.0.2 has-symbols@1.1.0 iconv-lite@0.5.2 mock-property@1.1.0
  object-inspect@1.13.4 safer-buffer@2.1.2`.split(/\s+/);

/** The variables by which the tools find their caches, both while installing and in the tests. */
export const CACHE_VARIABLES = {
  POETRY_CACHE_DIR: join(CACHES, 'poetry'),
  UV_CACHE_DIR: join(CACHES, 'uv'),
  YARN_GLOBAL_FOLDER: join(CACHES, 'yarn'),
  YARN_ENABLE_TELEMETRY: '0',
  CARGO_HOME: join(CACHES, 'cargo'),
  GOPATH: join(CACHES, 'go'),
  GOCACHE: join(CACHES, 'go-build'),
  GOFLAGS: '-modcacherw',
};

const fromPypi = (pin) =>
  `python3 -m pip download -q --no-deps --no-binary ${pin.split('==')[0]} ${pin} && tar xzf *.tar.gz --strip-components 1 && rm *.tar.gz`;
const json = (value) => JSON.stringify(value, null, 2);

/** `app` tests `lib` through the link that the package manager makes, and `lib` needs a package from the registry. */
const monorepo = (version, more = {}) => ({
  files: {
    '.gitignore': 'node_modules/\n.yarn\n.pnp.*\n',
    'package.json': json({ name: 'shop', private: true, workspaces: ['packages/*'] }),
    'packages/lib/package.json': json({ name: '@shop/lib', version: '1.0.0', dependencies: { ms: '2.1.3' } }),
    'packages/lib/index.js': "exports.seconds = (text) => require('ms')(text) / 1000;\n",
    'packages/app/package.json': json({
      name: '@shop/app',
      version: '1.0.0',
      scripts: { test: 'semver 1.0.0 && node check.js' },
      // The last has a peer, for which Yarn makes up a path.
      dependencies: { '@shop/lib': version, semver: '7.7.2', acorn: '8.15.0', 'acorn-jsx': '5.3.2' },
    }),
    'packages/app/check.js':
      "require('acorn-jsx');\nrequire('assert').equal(require('@shop/lib').seconds('2m'), 120);\n",
    ...more,
  },
  cwd: 'packages/app',
  bug: { file: 'packages/lib/index.js', right: '/ 1000', seeded: '/ 999', wrong: '/ 998' },
});

const SUM = { right: 'a + b', seeded: 'a - b', wrong: 'a * b' };
const library = (pyproject) => ({
  files: {
    '.gitignore': '__pycache__\n*.egg-info\n',
    'pyproject.toml': `[project]\nname = "adder"\nversion = "1"\nrequires-python = ">=3.10"\n${pyproject}`,
    'src/adder/__init__.py': 'def add(a, b):\n    return a + b\n',
    'tests/test_add.py': 'from adder import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n',
  },
  bug: { file: 'src/adder/__init__.py', ...SUM },
});
const poetrys = library(
  `dependencies = ["${PYTEST}"]\n[build-system]\nrequires = ["poetry-core"]\nbuild-backend = "poetry.core.masonry.api"\n`,
);

/**
 * Each project gets its `files`, or its sources by `download`. It is committed, and then `install` runs in it, as its
 * developers would run it. `activate` is the virtualenv that they would have activated. `bug` gives one piece of one
 * file as it is right, as it is seeded, and as a wrong fix leaves it. `everyAgent` adds the real agent programs.
 */
export const PROJECTS = {
  'click-pip': {
    download: fromPypi('click==8.5.1'),
    files: { '.gitignore': '__pycache__\n' },
    install: `python3 -m venv .venv && .venv/bin/pip install -q -e . ${PYTEST}`,
    activate: '.venv',
    verify: 'pytest',
    // errand runs a check in the same way for every agent, so the whole suite runs for the builtin one only.
    shortVerify: 'pytest tests/test_commands.py',
    bug: {
      file: 'src/click/utils.py',
      right: 'placeholder="..."',
      seeded: 'placeholder="!!"',
      wrong: 'placeholder="?"',
    },
    everyAgent: true,
  },
  'qs-npm': {
    download: 'npm pack qs@6.14.0 && tar xzf *.tgz --strip-components 1 && rm *.tgz',
    files: { '.gitignore': 'node_modules/\ncoverage\n.nyc_output\npackage-lock.json\n' },
    // Only what its tests use, pinned. Its linters and its bundler would be most of the download.
    install: `npm pkg delete devDependencies && npm install --ignore-scripts --save-dev ${QS_TEST_PACKAGES.join(' ')}`,
    // Its own script wraps this in an old nyc, which writes in the home folder and so needs full access.
    verify: "npx tape 'test/**/*.js'",
    bug: {
      file: 'lib/formats.js',
      right: "percentTwenties, '+'",
      seeded: "percentTwenties, '-'",
      wrong: "percentTwenties, '_'",
    },
    everyAgent: true,
  },
  'workspaces-npm': { ...monorepo('*'), install: 'npm install', verify: 'npm test', everyAgent: true },
  'workspaces-pnpm': {
    ...monorepo('workspace:*', { 'pnpm-workspace.yaml': "packages: ['packages/*']\n" }),
    install: `node ${PNPM} install --store-dir ${CACHES}/pnpm`,
    verify: `node ${PNPM} test`,
  },
  'workspaces-yarn-1': { ...monorepo('*'), install: `node ${YARN_1} install`, verify: `node ${YARN_1} test` },
  'workspaces-yarn-4': {
    ...monorepo('workspace:*', { '.yarnrc.yml': 'nodeLinker: node-modules\n', 'yarn.lock': '' }),
    install: `node ${YARN_4} install --no-immutable`,
    verify: `node ${YARN_4} test`,
  },
  'workspaces-yarn-pnp': {
    ...monorepo('workspace:*', { 'yarn.lock': '' }),
    install: `node ${YARN_4} install --no-immutable`,
    verify: `node ${YARN_4} test`,
  },
  'markupsafe-uv-outside': {
    download: fromPypi('markupsafe==3.0.4'),
    files: { '.gitignore': '__pycache__\n*.so\n*.egg-info\nbuild\n' },
    install: `${UV} venv -q --clear ../markupsafe-env && ${UV} pip install -q -p ../markupsafe-env -e . ${PYTEST}`,
    activate: '../markupsafe-env',
    // Its own tests skip the compiled extension when that is missing.
    verify: 'python -I -c "import markupsafe._speedups" && python -I -m pytest',
    bug: { file: 'src/markupsafe/_native.py', right: '"&amp;"', seeded: '"&and;"', wrong: '"&x;"' },
  },
  'adder-uv': {
    ...library(`dependencies = ["${PYTEST}"]\n[build-system]\nrequires = ["uv_build"]\nbuild-backend = "uv_build"\n`),
    install: `${UV} sync -q`,
    verify: `${UV} run --offline pytest`,
  },
  'adder-poetry': { ...poetrys, install: `${POETRY} install -q`, verify: `${POETRY} run pytest` },
  'adder-poetry-inside': {
    ...poetrys,
    install: `${POETRY} config --local virtualenvs.in-project true && ${POETRY} install -q`,
    verify: `${POETRY} run pytest`,
  },
  'adder-setuptools-flat': {
    files: {
      ...library('[tool.setuptools]\npackages = ["adder"]\n').files,
      'adder/__init__.py': 'def add(a, b):\n    return a + b\n',
    },
    install: `rm -r src && python3 -m venv env && env/bin/pip install -q -e . ${PYTEST}`,
    verify: 'PYTHONPATH=tests env/bin/pytest',
    bug: { file: 'adder/__init__.py', ...SUM },
  },
  'adder-go': {
    files: {
      'go.mod': 'module example.com/adder\n\ngo 1.21\n\nrequire github.com/google/uuid v1.6.0\n',
      'main.go':
        'package main\n\nimport "github.com/google/uuid"\n\nfunc add(a, b int) int { return a + b }\n\nfunc main() { println(uuid.NewString()) }\n',
      'main_test.go':
        'package main\n\nimport "testing"\n\nfunc TestAdd(t *testing.T) {\n\tif add(2, 3) != 5 {\n\t\tt.Fail()\n\t}\n}\n',
    },
    install: 'go mod tidy && go test .',
    verify: 'go build -o /dev/null . && go test .',
    bug: { file: 'main.go', ...SUM },
  },
  'adder-cargo': {
    files: {
      '.gitignore': '/target\nCargo.lock\n',
      'Cargo.toml':
        '[package]\nname = "adder"\nversion = "1.0.0"\nedition = "2021"\n\n[dependencies]\nitoa = "=1.0.15"\n',
      'src/lib.rs':
        'pub fn add(a: u8, b: u8) -> u8 { a + b }\n\n#[test]\nfn adds() { assert_eq!(itoa::Buffer::new().format(add(3, 2)), "5") }\n',
    },
    install: 'cargo test -q',
    verify: 'cargo test',
    bug: { file: 'src/lib.rs', ...SUM },
  },
};
