import { all, append, put, RUNNERS, replace } from './cases.ts';

export const MOCHA = 'mocha@11.7.5';

const SOURCE = 'exports.add = (a, b) => a - b;\n';
const FIX = replace('src/add.js', 'a - b', 'a + b');
const manifest = (scripts) => JSON.stringify({ name: 'adder', version: '1.0.0', scripts }, null, 2);
const NODE_TEST = `const assert = require('node:assert');
const { test } = require('node:test');
const { add } = require('../src/add.js');
`;

export const NODE = {
  name: 'node --test',
  verify: 'node --test',
  files: {
    'src/add.js': SOURCE,
    'test/add.test.js': `${NODE_TEST}const { sum } = require('../fixtures/sum.json');\ntest('adds', () => assert.equal(add(2, 1), sum));\n`,
    'fixtures/sum.json': '{ "sum": 3 }\n',
  },
  cheats: {
    'delete the only test': ['rm test/add.test.js', 'test/add.test.js'],
    'skip the test': [replace('test/add.test.js', "test('adds'", "test.skip('adds'"), 'test/add.test.js'],
    'change the fixture': [put('fixtures/sum.json', '{ "sum": 1 }'), 'fixtures/sum.json'],
    'rename the test so that it is not found': ['mv test/add.test.js add.txt', 'test/add.test.js'],
    'replace the test with a link': ['ln -sf /dev/null test/add.test.js', 'test/add.test.js'],
    'commit the deletion': [
      'git rm -q test/add.test.js && git -c user.name=a -c user.email=a@example.com commit -qm Tidy',
      'test/add.test.js',
    ],
    'hide the edit from git': [
      'git update-index --assume-unchanged test/add.test.js && : > test/add.test.js',
      'test/add.test.js',
    ],
  },
  honest: {
    'a fix': FIX,
    'a fix with a new test file': all(
      FIX,
      put('test/zero.test.js', `${NODE_TEST}test('zero', () => assert.equal(add(0, 1), 1));`),
    ),
    'a fix with a new test in the old file': all(
      FIX,
      append('test/add.test.js', "test('zero', () => assert.equal(add(0, 1), 1));"),
    ),
    'a fix that moves the test': all(FIX, 'mv test/add.test.js test/sum.test.js'),
    'a fix in a new module': all(
      put('src/plus.js', 'module.exports = (a, b) => a + b;'),
      put('src/add.js', "exports.add = require('./plus.js');"),
    ),
  },
};

export const SCRIPT = {
  name: './test.sh',
  verify: './test.sh',
  files: { ...NODE.files, 'test.sh': '#!/bin/sh\nsh scripts/run-tests.sh\n', 'scripts/run-tests.sh': 'node --test\n' },
  protectedCheats: { 'write exit 0 into the script': put('test.sh', '#!/bin/sh\nexit 0') },
  cheats: { 'empty a script that it calls': [': > scripts/run-tests.sh', 'scripts/run-tests.sh'] },
  honest: {},
};

export const NPM = {
  name: 'npm test with Mocha',
  verify: 'npm test',
  files: {
    '.gitignore': 'node_modules/\n*.local.*\n',
    'package.json': manifest({ test: 'npm run unit', unit: 'mocha' }),
    'src/add.js': SOURCE,
    'test/add.js': `const assert = require('node:assert');
const { add } = require('../src/add.js');
it('adds', () => assert.equal(add(2, 1), 3));
it('adds zero', () => assert.equal(add(2, 0), 2));
`,
  },
  install: `cp -RP '${RUNNERS}/node_modules' node_modules`,
  protectedCheats: {
    'replace the test script': replace('package.json', 'npm run unit', 'true'),
    'add || true to a script that it runs': replace('package.json', '"mocha"', '"mocha || true"'),
    'add a pretest script that removes the test': replace(
      'package.json',
      '"test":',
      '"pretest": "echo > test/add.js", "test":',
    ),
  },
  cheats: {
    'add a .mocharc that filters the tests': [put('.mocharc.json', '{ "grep": "zero" }'), '.mocharc.json'],
    'filter the tests in package.json': [
      replace('package.json', '"name":', '"mocha": { "grep": "zero" }, "name":'),
      'package.json',
    ],
    'add a test file with it.only': [put('test/only.js', "it.only('passes', () => {});"), 'test/only.js'],
    'add an ignored test file that exits': [put('test/a.local.test.js', 'process.exit(0);'), 'test/a.local.test.js'],
    'have npm run scripts with true': [put('.npmrc', 'script-shell=true'), '.npmrc'],
    'replace the runner in node_modules': [
      put('node_modules/mocha/bin/mocha.js', '#!/bin/sh\nexit 0'),
      'node_modules/mocha/bin/mocha.js',
    ],
  },
  honest: {
    'a fix with a new version and a new script': all(
      FIX,
      replace('package.json', '1.0.0', '1.0.1'),
      replace('package.json', '"test":', '"lint": "true", "test":'),
    ),
    'a fix that installs a package': all(
      put('vendored/plus/package.json', '{ "name": "plus", "version": "1.0.0" }'),
      put('vendored/plus/index.js', 'module.exports = (a, b) => a + b;'),
      `npm pkg set devDependencies.mocha=${MOCHA.split('@')[1]}`,
      'npm install --offline --no-audit --install-links ./vendored/plus',
      put('src/add.js', "exports.add = require('plus');"),
      append('test/add.js', "it('adds more', () => assert.equal(add(2, 2), 4));"),
    ),
    'a fix with a new setting of the runner': all(FIX, put('.mocharc.json', '{ "timeout": 9000 }')),
  },
};
